// Knows where each piece of our mail is inside dsh: in a log, in an inbox, or dropped.

import { outcomeOf, textOf } from "./host.mjs";

// An exit empties inboxes just as a person's removal does. Only a session that lives on tells.
const REMOVAL_GRACE_MS = 1000;
const BATCH = /^\{"ok":true,"batch":"(b-[0-9a-f]+)"/;

export const idOf = (message) => message.source?.switchboardId;

/** The handle that a log event proves read, if any. */
export function handleIn({ type, data }) {
  if (type === "user/message") return idOf(data);
  if (type === "tool/result") return BATCH.exec(textOf(data.message))?.[1];
  if (type === "tool/ptc-dispatch") return BATCH.exec(textOf(data))?.[1];
}

class MailState {
  read;
  /** Out of the inbox, and not yet in the log. */
  inTransit = new Set();
  /** Discarded within the last moment, by a person or by an exit. */
  undecided = new Set();
  /** Handle to fate, for mail that left the inbox unread. */
  dropped = new Map();
  lastOutcome = "completed";
  aborts = 0;
  takingBack = false;

  constructor(agent) {
    this.agent = agent;
    this.read = new Set(agent.session.snapshotEvents().map(handleIn).filter(Boolean));
  }

  get inbox() {
    return [...this.agent.inbox.nextStep, ...this.agent.inbox.nextTurn].filter(idOf);
  }

  fate(handle) {
    if (this.read.has(handle)) return "read";
    if (this.inTransit.has(handle) || this.undecided.has(handle)) return "waiting";
    if (this.inbox.some((message) => idOf(message) === handle)) return "waiting";
    return this.dropped.get(handle) ?? "missing";
  }

  /** Empty the inbox of our mail. The store still has it, and will hand it over in order. */
  takeBack() {
    const ours = this.inbox;
    this.takingBack = true;
    try {
      for (const message of ours) this.agent.inbox.remove(message.id);
    } finally {
      this.takingBack = false;
    }
    return ours.map(idOf);
  }
}

export function mailStates(host, isBarred) {
  const { ctx, emit } = host;
  const known = new WeakMap();
  const of = (agent) => {
    if (!known.has(agent.session)) known.set(agent.session, new MailState(agent));
    return known.get(agent.session);
  };

  // After a crash dsh restores part of the inbox, which could jump the queue or pass a new pause.
  host.on("agent/created", ({ agent }) => void of(agent).takeBack());

  host.on("agent/inbox/claimed", ({ agent, message }) => {
    if (idOf(message)) of(agent).inTransit.add(idOf(message));
  });

  host.on("agent/inbox/discarded", ({ agent, message }) => {
    const id = idOf(message);
    if (!id || of(agent).takingBack) return;
    const state = of(agent);
    const aborts = state.aborts;
    state.undecided.add(id);
    setTimeout(() => {
      if (ctx.agents.get(agent.id) !== agent || !state.undecided.delete(id)) return;
      if (state.aborts === aborts && !isBarred(agent.id)) state.dropped.set(id, "removed");
      emit("MailDropped", { sessionId: agent.id });
    }, REMOVAL_GRACE_MS).unref();
  });

  // A person can move a queued message up, and the gate puts back what a parked step had taken.
  host.on("agent/inbox/inserted", ({ agent, message }) => {
    if (!idOf(message)) return;
    of(agent).inTransit.delete(idOf(message));
    of(agent).undecided.delete(idOf(message));
    of(agent).dropped.delete(idOf(message));
  });

  host.on("session/event", async (session, event) => {
    const state = known.get(session);
    if (!state) return;
    if (event.type === "turn/end") {
      state.lastOutcome = outcomeOf(event.data.reason);
      state.aborts += event.data.reason?.kind === "aborted";
    }
    if (event.type === "tool/result" && event.data.message?.isError) dropBatches(state);
    const handle = handleIn(event);
    if (!handle) return;
    state.read.add(handle);
    state.inTransit.delete(handle);
    await ctx.sessions.flush(session);
    emit("MailRead", { sessionId: session.header.id, handles: [handle] });
  });

  function dropBatches(state) {
    const batches = [...state.inTransit].filter((handle) => handle.startsWith("b-"));
    for (const batch of batches) state.inTransit.delete(batch);
    if (batches.length) emit("MailDropped", { sessionId: state.agent.id });
  }

  host.on("agent/status", ({ agent, status }) => {
    if (status !== "idle") return;
    const state = of(agent);
    dropBatches(state);
    if (state.lastOutcome === "completed" && !state.inTransit.size) return;
    // What the turn had claimed is gone, so take back what stands behind it as well.
    const unread = [...state.inTransit, ...state.takeBack()];
    state.inTransit.clear();
    const comesBack = state.lastOutcome === "aborted" || isBarred(agent.id);
    for (const id of unread) state.dropped.set(id, comesBack ? "missing" : "stopped");
    if (unread.length) emit("MailDropped", { sessionId: agent.id });
  });

  return of;
}
