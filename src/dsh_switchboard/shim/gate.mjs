// Parks a held session before a step, a model request or a tool, so that it loses nothing.

import { isFromPerson } from "./host.mjs";
import { Reading } from "./meter.mjs";
import { TurnCaps } from "./turn_caps.mjs";

const GAVE_WAY = "Not run: this session is held, and a newer message goes first.";

/** What the gate knows of one session. */
class Passage {
  /** The ids of the holds that its present turn may pass. */
  passes = new Set();
  /** By message id, the ids of the holds that were in force when the person sent it. */
  prompts = new Map();
  requests = 0;
  /** How many of those its tools have made. */
  toolRequests = 0;
  /** The route of a request that is parked. */
  parkedRoute;
  /** The tool calls that are running, each with the subagents that it has started. */
  tools = new Set();
  /** The parent's tool calls that were running when it was started. */
  startedBy = [];
  /** How many of the running tools are themselves parked here. */
  parkedTools = 0;
  tookNextTurn = false;
  rearranging = false;

  get finishing() {
    if (this.requests) return "request";
    const atWork = [...this.tools].filter(({ children }) => !children.size);
    return atWork.length > this.parkedTools ? "tool" : undefined;
  }
}

export class Gate {
  #host;
  #orders;
  #changed;
  #files;
  #passages = new WeakMap();
  #waiters = new Set();
  #alreadyGated = new WeakSet();

  /** `changed` is called whenever a session may have stopped or gone on, and after each charge. */
  constructor(host, orders, changed, chargeFiles) {
    [this.#host, this.#orders, this.#changed, this.#files] = [host, orders, changed, chargeFiles];
    this.turnCaps = new TurnCaps(host, orders);
  }

  listen() {
    const { ctx, on } = this.#host;
    const first = { prepend: true };
    ctx.on("agent/pre-step", (step, next) => this.#step(step, next), first);
    ctx.on("tools/pre-execute", (call, next) => this.#tool(call, next), first);
    ctx.on("tools/execute", (call, next) => this.#runTool(call, next), first);
    // Last in line, so that dsh's flush to disk does not come between the check and the request.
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

  /** What keeps the session from going on at this point. */
  holding(agent, point = "step", route = undefined) {
    const holds = this.#orders.on(this.#host.lineage(agent?.id), route, this.turnCaps.of(agent));
    const mayPass = (hold) => agent && this.#of(agent).passes.has(hold.id);
    return holds.filter((hold) => hold.points.includes(point) && !mayPass(hold));
  }

  /** What holds it, with whatever holds the request that it has parked. */
  stopping(agent) {
    return this.holding(agent, "step", this.#of(agent).parkedRoute);
  }

  /** The ids of the holds that its present turn may pass. */
  passesOf(agent) {
    return new Set(this.#of(agent).passes);
  }

  finishing(agent) {
    return this.#of(agent).finishing;
  }

  /** Whether its parent's tool call waits for its result, as a workflow does. */
  isAwaited(agent) {
    const { startedBy } = this.#of(agent);
    return startedBy.length > 0 && startedBy.every(({ ended }) => !ended);
  }

  /** Have every parked session look again. */
  recheck() {
    for (const wake of this.#waiters) wake();
  }

  /** Gate a request that a session's tool makes. `start(signal)` must use the signal it is given. */
  toolRequest(agent, request, signal, seconds, start) {
    const about = { sessionId: agent.id, purpose: "model-call", signal, byTool: true };
    return this.#request({ ...request, ...about }, () => {
      const timed = AbortSignal.any([signal, AbortSignal.timeout(seconds * 1000)]);
      this.#alreadyGated.add(timed);
      return start(timed);
    });
  }

  #of({ session }) {
    if (!this.#passages.has(session)) this.#passages.set(session, new Passage());
    return this.#passages.get(session);
  }

  #noteChild(agent) {
    const parent = this.#host.ctx.agents.get(this.#host.lineage(agent.id)[1]);
    this.#of(agent).startedBy = parent ? [...this.#of(parent).tools] : [];
    for (const { children } of this.#of(agent).startedBy) children.add(agent.id);
  }

  #notePrompt(agent, message) {
    this.turnCaps.noteMessage(agent, message);
    if (this.turnCaps.of(agent).length) this.recheck();
    const passage = this.#of(agent);
    const inForce = this.#orders.passable.map(({ id }) => id);
    if (passage.rearranging || !inForce.length || !isFromPerson(agent, message)) return;
    passage.prompts.set(message.id, inForce);
    this.recheck();
  }

  #follow(session, { type, data }) {
    this.turnCaps.noteEvent(session, { type, data });
    const passage = this.#of({ session });
    if (type === "turn/start") passage.tookNextTurn = false;
    if (type === "turn/end") passage.passes.clear();
    if (type === "user/message") passage.prompts.delete(data.id);
    const isClaim = type === "agent/inbox/spliced" && data.removedCount && !data.outcome;
    if (isClaim && data.target === "next-turn") passage.tookNextTurn = true;
  }

  /**
   * The first of these messages that passes all the holds. The person's prompt passes a hold that
   * it was sent after. A cap that was carried into the turn is passed by any work not under it.
   */
  #newerPrompt(agent, holds, messages = [...agent.inbox.nextStep, ...agent.inbox.nextTurn]) {
    const passes = (message) => (hold) =>
      hold.isCarried
        ? this.turnCaps.ofMessage(agent, message)?.includes(hold.capId) === false
        : this.#of(agent).prompts.get(message.id)?.includes(hold.id);
    return holds.length ? messages.find((message) => holds.every(passes(message))) : undefined;
  }

  /** Wait until the session may go on or its turn is aborted, or else return a newer prompt. */
  async #park(agent, point, signal, givesWay = true, route = undefined) {
    while (!signal?.aborted && this.holding(agent, point, route).length) {
      const holds = givesWay && agent ? this.holding(agent, "step", route) : [];
      const prompt = holds.length && this.#newerPrompt(agent, holds);
      if (prompt) return prompt;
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

  async #parkInTool(agent, point, signal, route) {
    this.#of(agent).parkedTools++;
    try {
      return await this.#park(agent, point, signal, true, route);
    } finally {
      this.#of(agent).parkedTools--;
    }
  }

  async #step({ agent, messages, turn, step, signal }, next) {
    const capsSoFar = this.turnCaps.of(agent);
    this.turnCaps.enter(agent, messages, step);
    if (!this.holding(agent).length) return next();
    let prompt = this.#newerPrompt(agent, this.holding(agent), messages);
    if (!prompt) {
      const endsHere = step > 1 && this.#keepsGoalWaiting(agent, messages);
      // In the inbox they stay visible, can be removed, and outlast an exit.
      this.#putBack(agent, messages.splice(0), step === 1 && this.#of(agent).tookNextTurn);
      this.#host.guarded("flush", () => this.#host.ctx.sessions.flush(agent.session))();
      if (endsHere) {
        this.#orders.noteCutOff(agent.id, capsSoFar);
        this.#changed();
        return { kind: "reject" };
      }
      prompt = await this.#park(agent, "step", signal);
      if (signal.aborted) return { kind: "reject" };
      const isQueued = agent.inbox.nextTurn.some(({ id }) => id === prompt?.id);
      if (isQueued) this.#moveUp(agent, prompt);
      const opensTurn = prompt ? isQueued : step === 1;
      messages.push(...agent.inbox.claim(opensTurn ? "next-turn" : "next-step", turn));
      if (step === 1 && !messages.length) return { kind: "enter", messages };
      if (!prompt) this.turnCaps.enter(agent, messages, step);
    }
    if (prompt) {
      const passage = this.#of(agent);
      passage.passes = new Set(passage.prompts.get(prompt.id));
      if (step > 1) this.#orders.noteCutOff(agent.id, capsSoFar);
      this.turnCaps.put(agent, this.turnCaps.ofMessage(agent, prompt) ?? []);
      this.recheck();
      this.#changed();
    }
    return next();
  }

  /** A goal's next round waits for an idle session, and another's cap must not hold that up. */
  #keepsGoalWaiting(agent, messages) {
    const isArmed = this.#host.ctx.get("goals")?.get(agent)?.activation === "armed";
    const hasNewWork = messages.some((message) => this.turnCaps.ofMessage(agent, message));
    return isArmed && !hasNewWork && this.holding(agent).every((hold) => hold.isCarried);
  }

  #rearrange(agent, change) {
    const passage = this.#of(agent);
    passage.rearranging = true;
    try {
      change(agent.inbox);
    } finally {
      passage.rearranging = false;
    }
  }

  #putBack(agent, claimed, lastOpenedTurn) {
    this.#rearrange(agent, (inbox) => {
      if (lastOpenedTurn) inbox.prepend("next-turn", claimed.pop());
      for (const message of claimed.toReversed()) inbox.prepend("next-step", message);
    });
  }

  #moveUp(agent, prompt) {
    if (agent.inbox.nextTurn[0].id === prompt.id) return;
    this.#rearrange(agent, (inbox) => {
      inbox.remove(prompt.id);
      inbox.prepend("next-turn", prompt);
    });
  }

  #parkTool({ agent, parent, signal }) {
    return parent ? this.#parkInTool(agent, "tool", signal) : this.#park(agent, "tool", signal);
  }

  async #tool(call, next) {
    if (!call.agent || !this.holding(call.agent, "tool").length) return next();
    // Skipping the call brings the turn to its next step, where the prompt is read.
    if (await this.#parkTool(call)) return { kind: "deny", reason: GAVE_WAY };
    return call.signal.aborted ? { kind: "cancel" } : next();
  }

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

  async *#request(options, next) {
    const { sessionId, provider, model, purpose, signal, byTool } = options;
    const agent = sessionId && this.#host.ctx.agents.get(sessionId);
    const passage = agent ? this.#of(agent) : new Passage();
    const [lineage, route] = [this.#host.lineage(sessionId), `${provider}/${model}`];
    const caps = this.turnCaps.of(agent);
    // Side by side, each would pass on what was left before any of them was charged.
    const isQueued = () => byTool && passage.toolRequests > 0 && this.#orders.limits(lineage, caps);
    while (isQueued() || this.holding(agent, "request", route).length) {
      while (isQueued() && !signal.aborted) await this.#nextRecheck(signal);
      // A title is made beside the turn, so it stands in no prompt's way.
      const isTitle = purpose === "session-title";
      if (!isTitle) passage.parkedRoute = route;
      const prompt = await (byTool
        ? this.#parkInTool(agent, "request", signal, route)
        : this.#park(agent, "request", signal, !isTitle, route));
      if (!isTitle) passage.parkedRoute = undefined;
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
    passage.requests++;
    if (byTool) passage.toolRequests++;
    try {
      yield* reading.follow(next);
    } finally {
      passage.requests--;
      const used = !wasStoppedFirst && reading.result();
      const charge = used && this.#orders.charge({ ...about, ...used });
      if (charge) this.#files?.add(charge);
      dropNote?.();
      this.#changed();
      if (byTool) {
        passage.toolRequests--;
        this.recheck();
      }
    }
  }

  /** A request that is already built cannot take the prompt in, so that gets a turn of its own. */
  #abortFor(agent, prompt) {
    if (agent.status === "running") this.#orders.noteCutOff(agent.id, this.turnCaps.of(agent));
    agent.cancel({ kind: "hook", reason: GAVE_WAY }, { keepInbox: true });
    this.#rearrange(agent, (inbox) => {
      inbox.remove(prompt.id);
      agent.followup(prompt);
    });
  }
}
