// Adds two ways to start a subagent that dsh lacks.
// A subagent can start idle, and make no model request until its first message comes. And it can
// start with the history of another session.

import { isSubagent } from "./host.mjs";

/** In dsh, a provider is a named way to start a subagent. Ours gives it a history to start with. */
const HISTORY_PROVIDER = "switchboard-history";
const DSH_PROVIDER = "spawn";
/** The kinds of message that dsh adds to a first step, and that depend only on the repository. */
const SHARED_CONTEXT = ["agent-instructions", "skill-catalog"];

/** Return the prompt with which a subagent was spawned, if its model has not yet been given it. */
function unreadPrompt(session) {
  const events = session.snapshotEvents();
  // A subagent's own events begin at its descriptor. Any earlier ones are inherited history.
  const own = events.slice(events.findLastIndex(({ type }) => type === "subagent/descriptor"));
  if (own.some(({ type }) => type === "user/message")) return undefined;
  // dsh logs each change to the inbox as `agent/inbox/spliced`.
  const inserted = own.flatMap(({ type, data }) =>
    type === "agent/inbox/spliced" ? (data.inserted ?? []) : [],
  );
  return inserted.find(({ source }) => source.kind === "user");
}

export function firstPrompts(host) {
  const { ctx } = host;
  /** The ids of the new subagents that are to start idle. */
  const startingIdle = new Set();
  /** The events that each new subagent starts with, by its id. */
  const histories = new Map();

  ctx.inject(["subagents"], ({ subagents }) => {
    subagents.registerProvider?.({
      name: HISTORY_PROVIDER,
      capabilities: { agentOptions: true, agentPreset: true, depthLimit: true },
      // dsh calls this as it creates the subagent, and begins its log with the `seed` events.
      prepareContinuable: async ({ sessionId }) => ({ seed: histories.get(sessionId) }),
    });
  });

  host.on("agent/created", ({ agent }) => {
    if (!isSubagent(agent.session.header)) return;
    // dsh runs `agent/pre-step` before each model request of a turn. Its listeners decide whether
    // to "enter" the step, and with which messages. This one is prepended last, so it has the final
    // say, and no other can add messages to a step that it leaves empty.
    const stopListening = agent.ctx.on(
      "agent/pre-step",
      async (step, next) => {
        if (step.agent !== agent) return next();
        // A step with no messages ends the turn without a request. The prompt stays in the log, and
        // is put before the messages of the first real step, below.
        const startsIdle = startingIdle.delete(agent.id);
        // dsh also tells a subagent with a directory of its own of that, as its context does again.
        const told = step.messages.filter(({ source }) => source.kind !== "working-directory");
        const hasOnlyThePrompt = told.length === 1;
        if (startsIdle && hasOnlyThePrompt) {
          return { kind: "enter", messages: [] };
        }
        const decision = await next();
        if (decision.kind !== "enter" || !decision.messages.length) return decision;
        stopListening();
        const prompt = unreadPrompt(agent.session);
        if (!prompt) return decision;
        const others = decision.messages.filter(({ id }) => id !== prompt.id);
        const isMissing = others.length === decision.messages.length;
        if (!host.isSpawnedMember(agent.id)) {
          return isMissing ? { ...decision, messages: [prompt, ...others] } : decision;
        }
        // What a team's members have in common goes first, so that they share it in a cache.
        const isShared = ({ source }) => SHARED_CONTEXT.includes(source.kind);
        const [shared, own] = [others.filter(isShared), others.filter((it) => !isShared(it))];
        return { ...decision, messages: [...shared, prompt, ...own] };
      },
      { prepend: true },
    );
  });

  /** Return a session's events up to the end of its last complete turn. */
  async function wholeTurnsOf(sessionId) {
    const exists = await host.need("sessionPersistence").stat(sessionId);
    if (!exists) return [];
    return host.withLog(sessionId, (events) =>
      events.slice(0, events.findLastIndex(({ type }) => type === "turn/end") + 1),
    );
  }

  return {
    /** Note how a child is to start, and return the name of the provider to spawn it with. */
    async prepare({ id, waits, historyOf }) {
      const history = historyOf ? await wholeTurnsOf(historyOf) : [];
      if (waits) startingIdle.add(id);
      else startingIdle.delete(id);
      if (history.length) histories.set(id, history);
      return history.length ? HISTORY_PROVIDER : DSH_PROVIDER;
    },
    forgetHistory: (id) => histories.delete(id),
  };
}
