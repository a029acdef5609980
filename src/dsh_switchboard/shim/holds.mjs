// The `holds` facet: ends a held session's turn before its next model request.

import { isFromPerson, report } from "./host.mjs";
import { idOf } from "./ledger.mjs";

/** `parentId` is needed only for a subagent that is not loaded. */
export function isHeld(host, sessionId, parentId) {
  const line = parentId ? [sessionId, ...host.lineage(parentId)] : host.lineage(sessionId);
  return line.some((id) => host.holds.some((holds) => holds(id, id !== sessionId)));
}

export function holds(host) {
  let halted = new Set();
  let haltedParents = new Set();
  host.holds.push((id, isAncestor) => halted.has(id) || (isAncestor && haltedParents.has(id)));

  const personsTurn = new WeakMap();
  const stopped = new WeakSet();

  function stops({ agent, messages, turn, step }) {
    if (!isHeld(host, agent.id)) return false;
    if (messages.some((message) => isFromPerson(agent, message))) personsTurn.set(agent, turn);
    if (personsTurn.get(agent) === turn) return false;
    // dsh drops what a rejected step had claimed. Our own mail comes back from the store.
    const others = messages.filter((message) => !idOf(message));
    for (const message of others.toReversed()) agent.inbox.prepend("next-step", message);
    stopped.add(agent);
    if (step > 1 || others.length) host.emit("TurnHeld", { sessionId: agent.id });
    return true;
  }

  host.ctx.on(
    "agent/pre-step",
    async (step, next) => {
      try {
        if (stops(step)) return { kind: "reject" };
      } catch (error) {
        report(`hold: ${error.stack}`);
      }
      return next();
    },
    { prepend: true },
  );

  // A prompt that was queued behind the stopped turn would otherwise wait for the resume.
  host.on("agent/status", async ({ agent, status }) => {
    if (status !== "idle" || !stopped.delete(agent)) return;
    await null;
    const prompt = agent.inbox.nextTurn.findLast((message) => isFromPerson(agent, message));
    if (prompt && agent.inbox.remove(prompt.id)) agent.followup(prompt);
  });

  return {
    halt({ sessions, parents }) {
      [halted, haltedParents] = [new Set(sessions), new Set(parents)];
    },
    among: ({ sessions, parents }) => sessions.map((id, n) => isHeld(host, id, parents[n])),
  };
}
