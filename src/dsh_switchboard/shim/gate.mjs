// The gate, which stops a held session before its next step, model request or tool call.
//
// A hold is a halt, a reached cap or a used-up budget, and orders.mjs says which ones cover a
// session. The gate parks the session: its turn stays open and waits, so that it loses nothing.
//
// A parked turn gives way to a message that may pass the hold. That is a prompt which the person
// sent after a halt or a used-up budget took effect. If the hold is a cap that mail carried into
// the turn (see turn_caps.mjs), it is any work that is not under that cap.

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
  tools = new Set();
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
    const atWork = [...this.tools].filter(({ children }) => !children.size);
    return atWork.length > this.parkedTools ? "tool" : undefined;
  }
}

export class Gate {
  #host;
  #orders;
  #changed;
  #files;
  #states = new WeakMap();
  #waiters = new Set();
  /** The abort signals of requests that `toolRequest` has gated, so that none is gated twice. */
  #alreadyGated = new WeakSet();

  /** `changed` is called whenever a session may have stopped or gone on, and after each charge. */
  constructor(host, orders, changed, chargeFiles) {
    this.#host = host;
    this.#orders = orders;
    this.#changed = changed;
    this.#files = chargeFiles;
    this.turnCaps = new TurnCaps(host, orders);
  }

  listen() {
    const { ctx, on } = this.#host;
    const first = { prepend: true };
    ctx.on("agent/pre-step", (step, next) => this.#step(step, next), first);
    ctx.on("tools/pre-execute", (call, next) => this.#tool(call, next), first);
    ctx.on("tools/execute", (call, next) => this.#runTool(call, next), first);
    // This listener runs last, so that dsh's flush to disk cannot come between the check and the
    // request.
    ctx.on("llm/stream", (options, next) =>
      this.#alreadyGated.has(options.signal) ? next() : this.#request(options, next),
    );
    on("agent/inbox/inserted", ({ agent, message }) => this.#notePrompt(agent, message));
    on("agent/created", ({ agent, source }) => {
      this.turnCaps.noteLoaded(agent);
      if (source === "startup") this.#noteChild(agent);
    });
    on("agent/disposed", ({ agent }) => {
      for (const { children } of this.#of(agent).startedBy) children.delete(agent.id);
    });
    on("session/event", (session, event) => this.#follow(session, event));
  }

  /** Return the holds that keep a session from going on at a point: "step", "request" or "tool". */
  holding(agent, point = "step", route = undefined) {
    const holds = this.#orders.on(this.#host.lineage(agent?.id), route, this.turnCaps.of(agent));
    const mayPass = (hold) => agent && this.#of(agent).passes.has(hold.id);
    return holds.filter((hold) => hold.points.includes(point) && !mayPass(hold));
  }

  /** Return the holds on a session's next step, and on the request that it has parked. */
  stopping(agent) {
    return this.holding(agent, "step", this.#of(agent).parkedRoute);
  }

  /** Return the ids of the holds that a session's current turn may pass. */
  passesOf(agent) {
    return new Set(this.#of(agent).passes);
  }

  finishing(agent) {
    return this.#of(agent).finishing;
  }

  /**
   * Return whether a tool call of the session's parent waits for its result, as a workflow does.
   */
  isAwaited(agent) {
    const { startedBy } = this.#of(agent);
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
    return this.#request({ ...request, ...about }, () => {
      const timed = AbortSignal.any([signal, AbortSignal.timeout(seconds * 1000)]);
      this.#alreadyGated.add(timed);
      return start(timed);
    });
  }

  #of({ session }) {
    if (!this.#states.has(session)) this.#states.set(session, new SessionState());
    return this.#states.get(session);
  }

  /** Link a new subagent to the tool calls that its parent is running. */
  #noteChild(agent) {
    const parent = this.#host.ctx.agents.get(this.#host.lineage(agent.id)[1]);
    this.#of(agent).startedBy = parent ? [...this.#of(parent).tools] : [];
    for (const { children } of this.#of(agent).startedBy) children.add(agent.id);
  }

  /** Record which holds a new message may pass, and wake the turn that may give way to it. */
  #notePrompt(agent, message) {
    this.turnCaps.noteMessage(agent, message);
    if (this.turnCaps.of(agent).length) this.recheck();
    const state = this.#of(agent);
    const inForce = this.#orders.passable.map(({ id }) => id);
    if (state.rearranging || !inForce.length || !isFromPerson(agent, message)) return;
    state.prompts.set(message.id, inForce);
    this.recheck();
  }

  #follow(session, { type, data }) {
    this.turnCaps.noteEvent(session, { type, data });
    const state = this.#of({ session });
    if (type === "turn/start") state.tookNextTurn = false;
    if (type === "turn/end") state.passes.clear();
    if (type === "user/message") state.prompts.delete(data.id);
    // A step took messages from the inbox. Discarding them would have set an `outcome`.
    const isClaim = type === "agent/inbox/spliced" && data.removedCount && !data.outcome;
    if (isClaim && data.target === "next-turn") state.tookNextTurn = true;
  }

  /** Return the first of the messages, by default those in the inbox, that passes all the holds. */
  #passingMessage(agent, holds, messages = [...agent.inbox.nextStep, ...agent.inbox.nextTurn]) {
    if (!holds.length) return undefined;
    return messages.find((message) => holds.every((hold) => this.#passes(agent, message, hold)));
  }

  /**
   * Return whether a message may pass a hold. The person's prompt passes a hold that was in force
   * when it was sent. A cap that was carried into the turn is passed by any work not under it.
   */
  #passes(agent, message, hold) {
    if (!hold.isCarried) return this.#of(agent).prompts.get(message.id)?.includes(hold.id);
    const caps = this.turnCaps.ofMessage(agent, message);
    return caps !== undefined && !caps.includes(hold.capId);
  }

  /**
   * Wait until the session may go on, or its turn is aborted.
   *
   * With `givesWay`, also stop waiting when a message comes that passes the holds, and return it.
   */
  async #park(agent, point, signal, givesWay = true, route = undefined) {
    while (!signal?.aborted && this.holding(agent, point, route).length) {
      if (givesWay && agent) {
        const prompt = this.#passingMessage(agent, this.holding(agent, "step", route));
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
    this.#of(agent).parkedTools++;
    try {
      return await this.#park(agent, point, signal, true, route);
    } finally {
      this.#of(agent).parkedTools--;
    }
  }

  /** Gate one step of a turn. dsh has already taken the step's `messages` from the inbox. */
  async #step({ agent, messages, turn, step, signal }, next) {
    const capsSoFar = this.turnCaps.of(agent);
    this.turnCaps.enter(agent, messages, step);
    if (!this.holding(agent).length) return next();
    let prompt = this.#passingMessage(agent, this.holding(agent), messages);
    if (!prompt) {
      const endsHere = step > 1 && this.#keepsGoalWaiting(agent, messages);
      // Back in the inbox, the messages stay visible, can be removed, and survive an exit.
      this.#putBack(agent, messages.splice(0), step === 1 && this.#of(agent).tookNextTurn);
      this.#host.guarded("flush", () => this.#host.ctx.sessions.flush(agent.session))();
      if (endsHere) {
        this.#orders.noteCutOff(agent.id, capsSoFar);
        this.#changed();
        return { kind: "reject" };
      }
      prompt = await this.#park(agent, "step", signal);
      if (signal.aborted) return { kind: "reject" };
      // The wait is over, so take messages from the inbox again, with any passing prompt first.
      const isQueued = agent.inbox.nextTurn.some(({ id }) => id === prompt?.id);
      if (isQueued) this.#moveUp(agent, prompt);
      const opensTurn = prompt ? isQueued : step === 1;
      messages.push(...agent.inbox.claim(opensTurn ? "next-turn" : "next-step", turn));
      if (step === 1 && !messages.length) return { kind: "enter", messages };
      if (!prompt) this.turnCaps.enter(agent, messages, step);
    }
    if (prompt) {
      // From here on the turn serves the prompt. Any work that it had begun is recorded as cut off.
      const state = this.#of(agent);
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
   * dsh starts a goal's next round only in an idle session. So a turn that is held only by another
   * session's cap is ended instead of parked.
   */
  #keepsGoalWaiting(agent, messages) {
    const isArmed = this.#host.ctx.get("goals")?.get(agent)?.activation === "armed";
    const hasNewWork = messages.some((message) => this.turnCaps.ofMessage(agent, message));
    return isArmed && !hasNewWork && this.holding(agent).every((hold) => hold.isCarried);
  }

  /** Change the inbox without having the moved messages count as new prompts. */
  #rearrange(agent, change) {
    const state = this.#of(agent);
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
  async #tool(call, next) {
    if (!call.agent || !this.holding(call.agent, "tool").length) return next();
    // Skipping the call brings the turn to its next step, where the prompt is read.
    if (await this.#parkTool(call)) return { kind: "deny", reason: GAVE_WAY };
    return call.signal.aborted ? { kind: "cancel" } : next();
  }

  /** Gate a tool call again just before it runs, and track it while it does. */
  async #runTool(call, next) {
    const { agent, parent, signal } = call;
    // A halt may have come while another plugin, or the person, decided on the call.
    if (agent && this.holding(agent, "tool").length) {
      if (await this.#parkTool(call)) throw new Error(GAVE_WAY);
      signal.throwIfAborted();
    }
    if (!agent || parent || this.#host.isChatter(call)) return next();
    const running = { children: new Set(), ended: false };
    this.#of(agent).tools.add(running);
    try {
      return await next();
    } finally {
      running.ended = true;
      this.#of(agent).tools.delete(running);
      this.#changed();
    }
  }

  /** Gate a model request, pass on its stream, and charge the tokens that it used. */
  async *#request(options, next) {
    const { sessionId, provider, model, purpose, signal, byTool } = options;
    const agent = sessionId && this.#host.ctx.agents.get(sessionId);
    const state = agent ? this.#of(agent) : new SessionState();
    const lineage = this.#host.lineage(sessionId);
    const route = `${provider}/${model}`;
    const caps = this.turnCaps.of(agent);
    // Under a cap or a budget, a session's tools make one request at a time. Otherwise they could
    // all pass the gate before any of them was charged.
    const isQueued = () => byTool && state.toolRequests > 0 && this.#orders.limits(lineage, caps);
    while (isQueued() || this.holding(agent, "request", route).length) {
      while (isQueued() && !signal.aborted) await this.#nextRecheck(signal);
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
    const wasStoppedFirst = signal?.aborted;
    const dropNote = this.#files?.noteInFlight(() => ({ ...about, ...reading.estimate() }));
    state.requests++;
    if (byTool) state.toolRequests++;
    try {
      yield* reading.follow(next);
    } finally {
      state.requests--;
      const used = wasStoppedFirst ? undefined : reading.result();
      if (used) {
        const charge = this.#orders.charge({ ...about, ...used });
        this.#files?.add(charge);
      }
      dropNote?.();
      this.#changed();
      if (byTool) {
        state.toolRequests--;
        this.recheck();
      }
    }
  }

  /**
   * Abort the turn and give the prompt a new one, since a request that is built cannot include it.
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
