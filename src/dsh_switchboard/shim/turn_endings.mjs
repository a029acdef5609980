// Ends a turn at the tool call that finishes an agent's work, which saves the request in which the
// model would only say that it is done.

import { isFromPerson } from "./host.mjs";

export function turnEndings(host) {
  /** The sessions in which a call has ended the turn, and that have taken no step since. */
  const ending = new WeakSet();

  host.on("session/event", (session, { type }) => {
    if (type === "turn/end") ending.delete(session);
  });

  // dsh takes another step after a concluded one if any message waits, even a reminder of its own.
  // Only mail, or the person's words, are worth that request.
  host.ctx.on(
    "agent/pre-step",
    ({ agent, messages }, next) => {
      const mustBeRead = (it) => it.source.switchboardId || isFromPerson(agent, it);
      const isOver = ending.delete(agent.session) && !messages.some(mustBeRead);
      return isOver ? { kind: "enter", messages: [] } : next();
    },
    { prepend: true },
  );

  return {
    /** End the turn if a call of one of our tools was to an ending tool, and has succeeded. */
    afterCall(name, execution, receipt) {
      const { session } = execution.agent;
      if (!host.toolsets.isEnding(session, name) || !JSON.parse(receipt).ok) return;
      execution.concludeTurn();
      ending.add(session);
    },
  };
}
