// Two ways to start a subagent that dsh lacks: with no request yet, and with another's history.

import { isSubagent } from "./host.mjs";

const PROVIDER = "switchboard-history";

/** The prompt with which a subagent was spawned, if no step has ever taken it in. */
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
  const waiting = new Set();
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
    // Added this late, it is the outermost listener, so none adds to a step that it leaves empty.
    const stop = agent.ctx.on(
      "agent/pre-step",
      async (step, next) => {
        if (step.agent !== agent) return next();
        // With no messages the turn ends without a request. The log still has the prompt.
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

  async function wholeTurnsOf(sessionId) {
    if (!(await host.need("sessionPersistence").stat(sessionId))) return [];
    return host.withLog(sessionId, (events) =>
      events.slice(0, events.findLastIndex(({ type }) => type === "turn/end") + 1),
    );
  }

  return {
    /** Returns the provider to spawn the child with. */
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
