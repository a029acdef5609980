// Ends a turn at the tool call that finishes an agent's work, which saves the request in which the
// model would only say that it is done.
//
// Python names such calls in two ways: with the `ending` tools of a session's `Toolset`, and with
// `endsTurn` in a receipt. host/agents.py describes both.

import { isFromPerson } from "./host.mjs";

export function turnEndings(host) {
  /** The sessions in which a call has ended the turn, and that have taken no step since. */
  const ending = new WeakSet();
  /** The ids of the tool calls in each session's last reply. */
  const lastCalls = new WeakMap();

  host.on("session/event", (session, { type, data }) => {
    if (type === "turn/end") ending.delete(session);
    if (type !== "assistant/message") return;
    const calls = data.message.content.filter((block) => block.type === "tool-call");
    const ids = calls.map(({ id }) => id);
    lastCalls.set(session, ids);
  });

  /** Return whether a message that waits after an ending call is worth a request. */
  function mustBeRead(agent, message) {
    // A session with a toolset has no subagents, and its jobs end with its turn.
    if (host.toolsets.has(agent.session)) {
      return message.source.switchboardId || isFromPerson(agent, message);
    }
    return message.source.kind !== "agent-instructions"; // dsh adds those to the next turn.
  }

  // dsh takes another step after a concluded one if any message waits, even a reminder of its own.
  host.ctx.on(
    "agent/pre-step",
    ({ agent, messages }, next) => {
      const isOver = ending.delete(agent.session) && !messages.some((it) => mustBeRead(agent, it));
      return isOver ? { kind: "enter", messages: [] } : next();
    },
    { prepend: true },
  );

  function endsTurn(name, { agent, callId }, receipt) {
    if (host.toolsets.isEnding(agent.session, name)) return JSON.parse(receipt).ok;
    // A call that a `run_code` program makes has an id of its own, so it is never the only one.
    const calls = lastCalls.get(agent.session) ?? [];
    return calls.length === 1 && calls[0] === callId && JSON.parse(receipt).endsTurn === true;
  }

  return {
    /** End the turn if a call of one of our tools has left its caller with nothing to do. */
    afterCall(name, execution, receipt) {
      if (!endsTurn(name, execution, receipt)) return;
      execution.concludeTurn();
      ending.add(execution.agent.session);
    },
  };
}
