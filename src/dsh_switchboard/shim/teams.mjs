// Implements host/teams.py. It keeps a member's finished turn from waking its captain, gives a
// session its brief (a reminder of its team) after dsh has compacted its context, and tells the
// tool `team_wait` when the person has written to a session that is waiting.

import { randomUUID } from "node:crypto";
import { isFromPerson } from "./host.mjs";
import { forwardRequestsForAccess, keepLoadedForJobs } from "./subagent_limits.mjs";

const BRIEF = "team-brief";

export function teams(host) {
  const { ctx } = host;
  /** The ids of the subagents whose parent is not told when they end a turn. */
  const quiet = new Set();
  /** The text of each brief, by team and then by session id. */
  const briefs = new Map();
  const briefOf = (id) => [...briefs.values()].find((each) => each[id])?.[id];
  /** The sessions that have been compacted, and have had no brief since. */
  const compacted = new WeakSet();

  // The quiet subagents are teams' members, so this covers members and their own subagents.
  keepLoadedForJobs(host, (id) => host.lineage(id).some((each) => quiet.has(each)));
  forwardRequestsForAccess(host);
  host.isSpawnedMember = (id) => quiet.has(id);

  const isBrief = ({ type, data }) => type === "user/message" && data.source?.kind === BRIEF;
  const isSummary = ({ type }) => type === "compaction/summary";

  host.on("agent/created", ({ agent }) => {
    // dsh wakes a parent each time a child ends a turn. The notice must be dropped before it
    // reaches the inbox, or it would open a turn and spend a request on any other mail that waits
    // there.
    const send = agent.send.bind(agent);
    agent.send = (message, ...rest) => {
      const { kind, senderSessionId } = message?.source ?? {};
      const isQuietTurnEnd = kind === "subagent-settled" && quiet.has(senderSessionId);
      if (!isQuietTurnEnd) send(message, ...rest);
    };
    // The session may have been compacted before it was last unloaded, and still be owed a brief.
    const last = agent.session
      .snapshotEvents()
      .findLast((each) => isBrief(each) || isSummary(each));
    if (last && isSummary(last)) compacted.add(agent.session);
  });

  host.on("session/event", (session, event) => {
    if (isSummary(event)) compacted.add(session);
    if (isBrief(event)) compacted.delete(session);
  });

  // This hook decides whether to "enter" the next step, and with which messages. dsh compacts
  // within the same hook, so the brief is added after `next()` has returned.
  ctx.on(
    "agent/pre-step",
    async ({ agent }, next) => {
      const decision = await next();
      if (!compacted.has(agent.session) || decision.kind !== "enter") return decision;
      const text = briefOf(agent.id);
      if (!text) return decision;
      const content = [{ type: "text", text }];
      const brief = { id: randomUUID(), role: "user", content, source: { kind: BRIEF } };
      return { ...decision, messages: [brief, ...decision.messages] };
    },
    { prepend: true },
  );

  /**
   * Wait for a message that does not come through Switchboard: the person's, or one that an agent
   * sends with dsh's own tool. Return the agent's id, or undefined for the person. Python cancels
   * the call when the wait ends for another reason, and then ignores the result.
   */
  function nextInput({ sessionId }, signal) {
    const agent = host.agent(sessionId);
    const isDirectInput = (message) =>
      isFromPerson(agent, message) || message.source.kind === "agent-message";
    const senderOf = (message) => message.source.senderSessionId;
    const waiting = [...agent.inbox.nextStep, ...agent.inbox.nextTurn].find(isDirectInput);
    if (waiting) return senderOf(waiting);
    const { promise, resolve } = Promise.withResolvers();
    const stop = ctx.on("agent/inbox/inserted", (event) => {
      if (event.agent === agent && isDirectInput(event.message)) resolve(senderOf(event.message));
    });
    signal.addEventListener("abort", () => resolve());
    return promise.finally(stop);
  }

  return {
    /** Take in one team's quiet subagents and briefs, which Python sends whenever they change. */
    watch({ watched }) {
      for (const id of watched.quiet) quiet.add(id);
      briefs.set(watched.team, watched.briefs);
    },
    nextInput,
  };
}
