// The gate, which stops a held session before its next step, model request or tool call.
//
// A hold is a halt, a reached cap or a used-up budget, and orders.mjs says which ones cover a
// session. The gate parks the session: its turn stays open and waits, so that it loses nothing.
//
// A parked turn gives way to a message that may pass the hold. That is a prompt which the person
// sent after a halt or a used-up budget took effect. If the hold is a cap that mail carried into
// the turn (see turn_caps.mjs), it is any work that is not under that cap.
//
// In dsh, a turn is a series of steps, each one model request and the tool calls that it asks for.
// A session's inbox has two queues. Every step takes all of `next-step`, and a turn's first step
// also takes one message from `next-turn`.

import { isFromPerson } from "./host.mjs";
import { Reading } from "./meter.mjs";
import { TurnCaps } from "./turn_caps.mjs";

const GAVE_WAY = "Not run: this session is held, and a newer message goes first.";

/** What the gate knows of one session. */
class SessionState {
  /** The ids of the holds that the current turn may pass. */
  passes = new Set();
  /** For each unread prompt's id, the ids of the holds that were in force when it was sent. */
  prompts = new Map();
  /** The number of model requests in flight. */
  requests = 0;
  /** How many of those requests were made by the session's tools. */
  toolRequests = 0;
  /** The route (`provider/model`) of the request that is parked, if one is. */
  parkedRoute;
  /** The tool calls that are running, each with the subagents that it has started. */
  runningTools = new Set();
  /** The parent's tool calls that were running when this session was started. */
  startedBy = [];
  /** How many of the running tools are themselves parked at the gate. */
  parkedTools = 0;
  /** Whether the current turn took a message from the inbox's `next-turn` queue. */
  tookNextTurn = false;
  /** Whether the gate is moving messages in the inbox, which must not count as new prompts. */
  rearranging = false;

  /** What the session must finish before it can stop: "request", "tool" or undefined. */
  get finishing() {
    if (this.requests) return "request";
    // A tool that started subagents only waits for them, and they are held separately.
    const atWork = [...this.runningTools].filter(({ children }) => !children.size);
    return atWork.length > this.parkedTools ? "tool" : undefined;
  }
}

export class Gate {
  #host;
  #orders;
  #changed;
  #chargeFiles;
  #states = new WeakMap();
  /** For each wait at the gate, the function that wakes it. */
  #waiters = new Set();
  /** The abort signals of requests that `toolRequest` has gated, so that none is gated twice. */
  #alreadyGated = new WeakSet();

  /** `changed` is called whenever a session may have stopped or gone on, and after each charge. */
  constructor(host, orders, changed, chargeFiles) {
    this.#host = host;
    this.#orders = orders;
    this.#changed = changed;
    this.#chargeFiles = chargeFiles;
    this.turnCaps = new TurnCaps(host, orders);
  }

  listen() {
    const { ctx, on } = this.#host;
    const first = { prepend: true };
    ctx.on("agent/pre-step", (step, next) => this.#gateStep(step, next), first);
    ctx.on("tools/pre-execute", (call, next) => this.#gateTool(call, next), first);
    ctx.on("tools/execute", (call, next) => this.#runTool(call, next), first);
    // This listener runs last, since an earlier one of dsh's waits for the log to be written to
    // disk. A hold that came during that wait would otherwise be missed.
    ctx.on("llm/stream", (options, next) =>
      this.#alreadyGated.has(options.signal) ? next() : this.#gateRequest(options, next),
    );
    on("agent/inbox/inserted", ({ agent, message }) => this.#notePrompt(agent, message));
    on("agent/created", ({ agent, source }) => {
      this.turnCaps.noteLoaded(agent);
      const isNewSession = source === "startup";
      if (isNewSession) this.#noteChild(agent);
    });
    on("agent/disposed", ({ agent }) => {
      for (const { children } of this.#stateOf(agent).startedBy) children.delete(agent.id);
    });
    on("session/event", (session, event) => this.#noteEvent(session, event));
  }

  /** Return the holds that keep a session from going on at a point: "step", "request" or "tool". */
  holdsAt(agent, point = "step", route = undefined) {
    const holds = this.#orders.on(this.#host.lineage(agent?.id), route, this.turnCaps.of(agent));
    const mayPass = (hold) => agent && this.#stateOf(agent).passes.has(hold.id);
    return holds.filter((hold) => hold.points.includes(point) && !mayPass(hold));
  }

  /** Return the holds on a session's next step, and on the request that it has parked. */
  holdsStopping(agent) {
    return this.holdsAt(agent, "step", this.#stateOf(agent).parkedRoute);
  }

  /** Return the ids of the holds that a session's current turn may pass. */
  passesOf(agent) {
    return new Set(this.#stateOf(agent).passes);
  }

  finishing(agent) {
    return this.#stateOf(agent).finishing;
  }

  /**
   * Return whether a tool call of the session's parent waits for its result, as a workflow does.
   */
  isAwaited(agent) {
    const { startedBy } = this.#stateOf(agent);
    return startedBy.length > 0 && startedBy.every(({ ended }) => !ended);
  }

  /** Wake every parked session, so that it checks again whether it is held. */
  recheck() {
    for (const wake of this.#waiters) wake();
  }

  /**
   * Gate and meter a model request that a session's tool makes, and return its stream.
   *
   * `start(signal)` makes the request, and must use the signal that it is given. The time limit of
   * `seconds` begins only when the request has passed the gate.
   */
  toolRequest(agent, request, signal, seconds, start) {
    const about = { sessionId: agent.id, purpose: "model-call", signal, byTool: true };
    return this.#gateRequest({ ...request, ...about }, () => {
      const timed = AbortSignal.any([signal, AbortSignal.timeout(seconds * 1000)]);
      this.#alreadyGated.add(timed);
      return start(timed);
    });
  }

  #stateOf({ session }) {
    if (!this.#states.has(session)) this.#states.set(session, new SessionState());
    return this.#states.get(session);
  }

  /** Link a new subagent to the tool calls that its parent is running. */
  #noteChild(agent) {
    const [, parentId] = this.#host.lineage(agent.id);
    const parent = this.#host.ctx.agents.get(parentId);
    this.#stateOf(agent).startedBy = parent ? [...this.#stateOf(parent).runningTools] : [];
    for (const { children } of this.#stateOf(agent).startedBy) children.add(agent.id);
  }

  /** Record which holds a new message may pass, and wake the turn that may give way to it. */
  #notePrompt(agent, message) {
    this.turnCaps.noteMessage(agent, message);
    // A turn that a carried cap has parked can give way to any sender's message.
    if (this.turnCaps.of(agent).length) this.recheck();
    const state = this.#stateOf(agent);
    const inForce = this.#orders.passable.map(({ id }) => id);
    if (state.rearranging || !inForce.length || !isFromPerson(agent, message)) return;
    state.prompts.set(message.id, inForce);
    this.recheck();
  }

  #noteEvent(session, { type, data }) {
    this.turnCaps.noteEvent(session, { type, data });
    const state = this.#stateOf({ session });
    if (type === "turn/start") state.tookNextTurn = false;
    if (type === "turn/end") state.passes.clear();
    if (type === "user/message") state.prompts.delete(data.id);
    // dsh logs each change to the inbox as a splice. A removal has an `outcome` if the messages
    // were discarded, and none if a step took them.
    const stepTookMessages = type === "agent/inbox/spliced" && data.removedCount && !data.outcome;
    if (stepTookMessages && data.target === "next-turn") state.tookNextTurn = true;
  }

  /** Return the first of the messages, by default those in the inbox, that passes all the holds. */
  #passingMessage(agent, holds, messages = [...agent.inbox.nextStep, ...agent.inbox.nextTurn]) {
    if (!holds.length) return undefined;
    return messages.find((message) =>
      holds.every((hold) => this.#messagePasses(agent, message, hold)),
    );
  }

  /**
   * Return whether a message may pass a hold. The person's prompt passes a hold that was in force
   * when it was sent. A cap that was carried into the turn is passed by any work not under it.
   */
  #messagePasses(agent, message, hold) {
    if (!hold.isCarried) return this.#stateOf(agent).prompts.get(message.id)?.includes(hold.id);
    const caps = this.turnCaps.ofMessage(agent, message);
    return caps !== undefined && !caps.includes(hold.capId);
  }

  /**
   * Wait until the session may go on, or its turn is aborted.
   *
   * With `givesWay`, also stop waiting when a message comes that passes the holds, and return it.
   */
  async #park(agent, point, signal, givesWay = true, route = undefined) {
    while (!signal?.aborted && this.holdsAt(agent, point, route).length) {
      if (givesWay && agent) {
        const prompt = this.#passingMessage(agent, this.holdsAt(agent, "step", route));
        if (prompt) return prompt;
      }
      this.#changed();
      await this.#nextRecheck(signal);
    }
  }

  async #nextRecheck(signal) {
    const { promise, resolve } = Promise.withResolvers();
    this.#waiters.add(resolve);
    signal?.addEventListener("abort", resolve);
    await promise;
    this.#waiters.delete(resolve);
    signal?.removeEventListener("abort", resolve);
  }

  /** Park from inside a running tool, which meanwhile does not count as still finishing. */
  async #parkInTool(agent, point, signal, route) {
    this.#stateOf(agent).parkedTools++;
    try {
      return await this.#park(agent, point, signal, true, route);
    } finally {
      this.#stateOf(agent).parkedTools--;
    }
  }

  /**
   * Gate one step of a turn. dsh has already taken the step's `messages` from the inbox.
   *
   * `step` counts from 1. `next()` lets the step run, and the result "reject" ends the turn.
   */
  async #gateStep({ agent, messages, turn, step, signal }, next) {
    const capsSoFar = this.turnCaps.of(agent);
    this.turnCaps.enter(agent, messages, step);
    if (!this.holdsAt(agent).length) return next();
    let prompt = this.#passingMessage(agent, this.holdsAt(agent), messages);
    if (!prompt) {
      const endsHere = step > 1 && this.#keepsGoalWaiting(agent, messages);
      // Back in the inbox, the messages stay visible, can be removed, and survive an exit.
      const lastOpenedTurn = step === 1 && this.#stateOf(agent).tookNextTurn;
      this.#putBack(agent, messages.splice(0), lastOpenedTurn);
      this.#host.guarded("flush", () => this.#host.ctx.sessions.flush(agent.session))();
      if (endsHere) {
        this.#orders.noteCutOff(agent.id, capsSoFar);
        this.#changed();
        return { kind: "reject" };
      }
      prompt = await this.#park(agent, "step", signal);
      if (signal.aborted) return { kind: "reject" };
      // The wait is over, so take messages from the inbox again, with any passing prompt first.
      const isInNextTurn = agent.inbox.nextTurn.some(({ id }) => id === prompt?.id);
      if (isInNextTurn) this.#moveUp(agent, prompt);
      const takesNextTurn = prompt ? isInNextTurn : step === 1;
      messages.push(...agent.inbox.claim(takesNextTurn ? "next-turn" : "next-step", turn));
      // If the messages were removed during the wait, an empty step ends the turn with no request.
      if (step === 1 && !messages.length) return { kind: "enter", messages };
      if (!prompt) this.turnCaps.enter(agent, messages, step);
    }
    if (prompt) {
      // From here on the turn serves the prompt. Any work that it had begun is recorded as cut off.
      const state = this.#stateOf(agent);
      state.passes = new Set(state.prompts.get(prompt.id));
      if (step > 1) this.#orders.noteCutOff(agent.id, capsSoFar);
      this.turnCaps.put(agent, this.turnCaps.ofMessage(agent, prompt) ?? []);
      this.recheck();
      this.#changed();
    }
    return next();
  }

  /**
   * Return whether parking this turn would block the session's own goal.
   *
   * A goal is an aim for which dsh keeps starting turns, as long as the goal is "armed". dsh starts
   * such a turn only in an idle session. So a turn that is held only by another session's cap is
   * ended instead of parked.
   */
  #keepsGoalWaiting(agent, messages) {
    const isArmed = this.#host.ctx.get("goals")?.get(agent)?.activation === "armed";
    const hasNewWork = messages.some((message) => this.turnCaps.ofMessage(agent, message));
    return isArmed && !hasNewWork && this.holdsAt(agent).every((hold) => hold.isCarried);
  }

  /** Change the inbox without having the moved messages count as new prompts. */
  #rearrange(agent, change) {
    const state = this.#stateOf(agent);
    state.rearranging = true;
    try {
      change(agent.inbox);
    } finally {
      state.rearranging = false;
    }
  }

  /**
   * Return a step's messages to the inbox. `lastOpenedTurn` says that the last came from
   * `next-turn`.
   */
  #putBack(agent, claimed, lastOpenedTurn) {
    this.#rearrange(agent, (inbox) => {
      if (lastOpenedTurn) inbox.prepend("next-turn", claimed.pop());
      for (const message of claimed.toReversed()) inbox.prepend("next-step", message);
    });
  }

  /** Move a prompt to the front of the `next-turn` queue. */
  #moveUp(agent, prompt) {
    if (agent.inbox.nextTurn[0].id === prompt.id) return;
    this.#rearrange(agent, (inbox) => {
      inbox.remove(prompt.id);
      inbox.prepend("next-turn", prompt);
    });
  }

  /**
   * Park a tool call. A call with a `parent` is made from inside another tool, such as `run_code`.
   */
  #parkTool({ agent, parent, signal }) {
    return parent ? this.#parkInTool(agent, "tool", signal) : this.#park(agent, "tool", signal);
  }

  /** Gate a tool call before dsh asks whether it is allowed. */
  async #gateTool(call, next) {
    if (!call.agent || !this.holdsAt(call.agent, "tool").length) return next();
    // Skipping the call brings the turn to its next step, where the prompt is read.
    const passingPrompt = await this.#parkTool(call);
    if (passingPrompt) return { kind: "deny", reason: GAVE_WAY };
    return call.signal.aborted ? { kind: "cancel" } : next();
  }

  /** Gate a tool call again just before it runs, and track it while it does. */
  async #runTool(call, next) {
    const { agent, parent, signal } = call;
    // A halt may have come while another plugin, or the person, decided on the call.
    if (agent && this.holdsAt(agent, "tool").length) {
      const passingPrompt = await this.#parkTool(call);
      if (passingPrompt) throw new Error(GAVE_WAY);
      signal.throwIfAborted();
    }
    // A halt need not wait for a call that only talks or waits. A call from inside another tool
    // is tracked through that tool.
    if (!agent || parent || this.#host.isChatter(call)) return next();
    const running = { children: new Set(), ended: false };
    this.#stateOf(agent).runningTools.add(running);
    try {
      return await next();
    } finally {
      running.ended = true;
      this.#stateOf(agent).runningTools.delete(running);
      this.#changed();
    }
  }

  /** Gate a model request, pass on its stream, and charge the tokens that it used. */
  async *#gateRequest(options, next) {
    const { sessionId, provider, model, purpose, signal, byTool } = options;
    const agent = sessionId && this.#host.ctx.agents.get(sessionId);
    const state = agent ? this.#stateOf(agent) : new SessionState();
    const lineage = this.#host.lineage(sessionId);
    const route = `${provider}/${model}`;
    const caps = this.turnCaps.of(agent);
    // Under a cap or a budget, a session's tools make one request at a time. Otherwise they could
    // all pass the gate before any of them was charged.
    const waitsForOtherRequest = () =>
      byTool && state.toolRequests > 0 && this.#orders.isLimited(lineage, caps);
    while (waitsForOtherRequest() || this.holdsAt(agent, "request", route).length) {
      while (waitsForOtherRequest() && !signal.aborted) await this.#nextRecheck(signal);
      // dsh asks for a title alongside the turn, so that request need not give way to a prompt.
      const isTitle = purpose === "session-title";
      if (!isTitle) state.parkedRoute = route;
      const prompt = await (byTool
        ? this.#parkInTool(agent, "request", signal, route)
        : this.#park(agent, "request", signal, !isTitle, route));
      if (!isTitle) state.parkedRoute = undefined;
      this.#changed();
      if (prompt && !byTool) this.#abortFor(agent, prompt);
      if (prompt || signal?.aborted) {
        const failure = { code: "ABORTED", message: prompt ? GAVE_WAY : "Stopped while held." };
        yield { type: "finish", reason: { kind: "aborted", failure } };
        return;
      }
    }
    const reading = new Reading(options);
    const about = { lineage, caps, route, purpose: purpose ?? "step" };
    const wasAbortedUnsent = signal?.aborted;
    // If dsh is killed during the request, Python charges this estimate from the disk.
    const deleteEstimate = this.#chargeFiles?.noteInFlight(() => ({
      ...about,
      ...reading.estimate(),
    }));
    state.requests++;
    if (byTool) state.toolRequests++;
    try {
      yield* reading.follow(next);
    } finally {
      state.requests--;
      const used = wasAbortedUnsent ? undefined : reading.result();
      if (used) {
        const charge = this.#orders.charge({ ...about, ...used });
        this.#chargeFiles?.add(charge);
      }
      deleteEstimate?.();
      this.#changed();
      if (byTool) {
        state.toolRequests--;
        this.recheck();
      }
    }
  }

  /**
   * Abort the turn and start a new turn with the prompt. The parked request is already built, so
   * the prompt cannot be added to it.
   */
  #abortFor(agent, prompt) {
    if (agent.status === "running") this.#orders.noteCutOff(agent.id, this.turnCaps.of(agent));
    agent.cancel({ kind: "hook", reason: GAVE_WAY }, { keepInbox: true });
    this.#rearrange(agent, (inbox) => {
      inbox.remove(prompt.id);
      agent.followup(prompt);
    });
  }
}
