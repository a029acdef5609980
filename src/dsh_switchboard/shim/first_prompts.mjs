// Adds two ways to start a subagent that dsh lacks.
// A subagent can start idle, and make no model request until its first message comes. And it can
// start with the history of another session.

import { isSubagent } from "./host.mjs";

const PROVIDER = "switchboard-history";

/** Return the prompt with which a subagent was spawned, if its model has not yet been given it. */
function unreadPrompt(session) {
  const events = session.snapshotEvents();
  const own = events.slice(events.findLastIndex(({ type }) => type === "subagent/descriptor"));
  if (own.some(({ type }) => type === "user/message")) return undefined;
  const inserted = own.flatMap(({ type, data }) =>
    type === "agent/inbox/spliced" ? (data.inserted ?? []) : [],
  );
  return inserted.find(({ source }) => source.kind === "user");
}

export function firstPrompts(host) {
  const { ctx } = host;
  /** The ids of the new subagents that are to start idle. */
  const waiting = new Set();
  /** The events that each new subagent starts with, by its id. */
  const histories = new Map();

  ctx.inject(["subagents"], ({ subagents }) => {
    subagents.registerProvider?.({
      name: PROVIDER,
      capabilities: { agentOptions: true, agentPreset: true, depthLimit: true },
      prepareContinuable: async ({ sessionId }) => ({ seed: histories.get(sessionId) }),
    });
  });

  host.on("agent/created", ({ agent }) => {
    if (!isSubagent(agent.session.header)) return;
    // A listener that is prepended this late runs outside all the others, so none of them can add
    // messages to a step that this one leaves empty.
    const stop = agent.ctx.on(
      "agent/pre-step",
      async (step, next) => {
        if (step.agent !== agent) return next();
        // A step with no messages ends the turn without a request. The prompt stays in the log, and
        // is put before the messages of the first real step, below.
        if (waiting.delete(agent.id) && step.messages.length === 1) {
          return { kind: "enter", messages: [] };
        }
        const decision = await next();
        if (decision.kind !== "enter" || !decision.messages.length) return decision;
        stop();
        const prompt = unreadPrompt(agent.session);
        if (!prompt || decision.messages.some(({ id }) => id === prompt.id)) return decision;
        return { ...decision, messages: [prompt, ...decision.messages] };
      },
      { prepend: true },
    );
  });

  /** Return a session's events up to the end of its last complete turn. */
  async function wholeTurnsOf(sessionId) {
    if (!(await host.need("sessionPersistence").stat(sessionId))) return [];
    return host.withLog(sessionId, (events) =>
      events.slice(0, events.findLastIndex(({ type }) => type === "turn/end") + 1),
    );
  }

  return {
    /** Note how a child is to start, and return the name of the provider to spawn it with. */
    async prepare({ id, waits, historyOf }) {
      const history = historyOf ? await wholeTurnsOf(historyOf) : [];
      if (waits) waiting.add(id);
      else waiting.delete(id);
      if (history.length) histories.set(id, history);
      return history.length ? PROVIDER : "spawn";
    },
    forgetHistory: (id) => histories.delete(id),
  };
}
