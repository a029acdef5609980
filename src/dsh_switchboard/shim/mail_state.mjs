// Tracks where each of Switchboard's messages is inside dsh: in a log, in an inbox, or dropped.
//
// Where a message is now is called its fate:
// - "read": it is in the session's log.
// - "waiting": it is in the inbox, or on its way from there to the log.
// - "missing": it was never handed over, or was dropped in a way that lets Python resend it.
// - "stopped": it was dropped because the turn failed or the person pressed Stop.
// - "removed": the person took it out of the inbox.
//
// A batch is the mail that one tool result carries. Its handle starts with `b-`.

import { outcomeOf, textOf } from "./host.mjs";

// dsh empties an inbox in the same way when it exits and when a person removes a message. If the
// session is still loaded after this long, it was the person.
const REMOVAL_GRACE_MS = 1000;
// This matches the start of a tool result that carries mail, and captures the id of that batch.
const BATCH = /^\{"ok":true,"batch":"(b-[0-9a-f]+)"/;
// A model can write a program that calls tools. dsh logs the result of each such call as this.
const RESULT_INSIDE_PROGRAM = "tool/ptc-dispatch";

export const idOf = (message) => message.source?.switchboardId;

/** Return the handle of the mail that a log event shows to have been read, if any. */
export function handleIn({ type, data }) {
  if (type === "user/message") return idOf(data);
  if (type === "tool/result") return BATCH.exec(textOf(data.message))?.[1];
  if (type === RESULT_INSIDE_PROGRAM) return BATCH.exec(textOf(data))?.[1];
}

/** What is known of Switchboard's mail in one loaded session. */
class MailState {
  /** The handles that are in the session's log. */
  read;
  /**
   * The handles that have left the inbox for a step or a tool result, and are not yet in the log.
   */
  inTransit = new Set();
  /** The handles discarded in the last `REMOVAL_GRACE_MS`, maybe by a person, maybe by an exit. */
  justDiscarded = new Set();
  /** The fate of each handle that left the inbox unread. */
  dropped = new Map();
  /** How the session's last turn ended. "stopped" is the person's Stop, and "aborted" any other. */
  lastOutcome = "completed";
  /** How many turns were aborted. Mail that an abort discarded was not removed by a person. */
  aborts = 0;
  /** Whether `takeBack` is at work, whose removals must not be taken for the person's. */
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
    if (this.inTransit.has(handle) || this.justDiscarded.has(handle)) return "waiting";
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

/** Start tracking mail, and return a function that gives an agent's `MailState`. */
export function mailStates(host, isArchived) {
  const { ctx, emit } = host;
  const known = new WeakMap();
  const of = (agent) => {
    if (!known.has(agent.session)) known.set(agent.session, new MailState(agent));
    return known.get(agent.session);
  };

  // After a crash dsh restores part of the inbox. That mail is taken back, since it could otherwise
  // overtake earlier mail or pass a new pause.
  host.on("agent/created", ({ agent }) => void of(agent).takeBack());

  // A step has taken a message from the inbox, and will log it when it runs.
  host.on("agent/inbox/claimed", ({ agent, message }) => {
    if (idOf(message)) of(agent).inTransit.add(idOf(message));
  });

  host.on("agent/inbox/discarded", ({ agent, message }) => {
    const id = idOf(message);
    if (!id || of(agent).takingBack) return;
    const state = of(agent);
    const abortsBefore = state.aborts;
    state.justDiscarded.add(id);
    setTimeout(() => {
      const isStillLoaded = ctx.agents.get(agent.id) === agent;
      if (!isStillLoaded) return;
      const isBackInInbox = !state.justDiscarded.has(id);
      if (isBackInInbox) return;
      state.justDiscarded.delete(id);
      const wasRemovedByPerson = state.aborts === abortsBefore && !isArchived(agent.id);
      if (wasRemovedByPerson) state.dropped.set(id, "removed");
      emit("MailDropped", { sessionId: agent.id });
    }, REMOVAL_GRACE_MS).unref();
  });

  // A message can return to the inbox. When the person moves a waiting message ahead in the chat,
  // dsh removes it and inserts it again. And the gate puts back what a parked step had taken.
  host.on("agent/inbox/inserted", ({ agent, message }) => {
    if (!idOf(message)) return;
    of(agent).inTransit.delete(idOf(message));
    of(agent).justDiscarded.delete(idOf(message));
    of(agent).dropped.delete(idOf(message));
  });

  host.on("session/event", async (session, event) => {
    const state = known.get(session);
    if (!state) return;
    if (event.type === "turn/end") {
      state.lastOutcome = outcomeOf(event.data.reason);
      if (event.data.reason?.kind === "aborted") state.aborts++;
    }
    // A tool call that fails returns only its error, so a batch that it was to carry is not read.
    if (event.type === "tool/result" && event.data.message?.isError) dropBatches(state);
    const handle = handleIn(event);
    if (!handle) return;
    state.read.add(handle);
    state.inTransit.delete(handle);
    await ctx.sessions.flush(session);
    emit("MailRead", { sessionId: session.header.id, handles: [handle] });
  });

  /**
   * Give up on the batches in transit, since the tool results that were to carry them never came.
   */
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
    // The turn was cut short, or ended with mail that it had taken and not logged. dsh does not put
    // that mail back. Later mail is taken out of the inbox too, so that all is resent in order.
    const unread = [...state.inTransit, ...state.takeBack()];
    state.inTransit.clear();
    const mayResendAtOnce = state.lastOutcome === "aborted" || isArchived(agent.id);
    for (const id of unread) state.dropped.set(id, mayResendAtOnce ? "missing" : "stopped");
    if (unread.length) emit("MailDropped", { sessionId: agent.id });
  });

  return of;
}
