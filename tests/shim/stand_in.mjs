// Just enough of dsh for the gate: one agent with an inbox, and the hooks that it passes through.

import { Gate } from "../../src/dsh_switchboard/shim/gate.mjs";
import { createHost } from "../../src/dsh_switchboard/shim/host.mjs";
import { Orders } from "../../src/dsh_switchboard/shim/orders.mjs";

const EVERY_POINT = ["step", "request", "tool"];

export const halt = (id, sessions) => ({ id, sessions, notice: id, points: EVERY_POINT });
export const allowance = (id, sessions, left) => ({
  ...halt(id, sessions),
  points: ["step", "request"],
  left,
});
export const pushed = (orders) => ({ halts: [], known: [], allowances: [], saved: 0, ...orders });

/** A promise's value, or "parked" if it is still pending once everything else has run. */
export const outcome = (promise) =>
  Promise.race([promise, new Promise((resolve) => setImmediate(resolve, "parked"))]);

export function standIn() {
  const listeners = new Map();
  const fire = (event, ...args) => listeners.get(event)(...args);
  const log = (type, data) => fire("session/event", agent.session, { type, data });
  const lists = { "next-turn": [], "next-step": [] };
  const inbox = {
    nextTurn: lists["next-turn"],
    nextStep: lists["next-step"],
    prepend(target, message) {
      lists[target].unshift(message);
      fire("agent/inbox/inserted", { agent, message });
    },
    remove(id) {
      const list = Object.values(lists).find((each) => each.some((message) => message.id === id));
      const index = list.findIndex((message) => message.id === id);
      list.splice(index, 1);
    },
    claim(target) {
      const claimed = inbox.nextStep.splice(0);
      if (target !== "next-turn" || !inbox.nextTurn.length) return claimed;
      log("agent/inbox/spliced", { target, removedCount: 1 });
      return [...claimed, inbox.nextTurn.shift()];
    },
  };
  const turn = new AbortController();
  const { signal } = turn;
  const agent = {
    id: "a",
    status: "running",
    session: { header: { id: "a" } },
    inbox,
    cancel: () => turn.abort(),
    followup(message) {
      inbox.nextTurn.push(message);
      fire("agent/inbox/inserted", { agent, message });
    },
  };
  const ctx = { on: (event, listener) => listeners.set(event, listener), agents: new Map() };
  ctx.agents.set("a", agent);
  ctx.sessions = { flush() {} };
  ctx.get = () => undefined;
  const orders = new Orders();
  const gate = new Gate(createHost(ctx, { emit() {} }), orders, () => {});
  gate.listen();

  return {
    agent,
    gate,
    orders,
    log,
    send: (id, kind = "user", more = {}) => agent.followup({ id, source: { kind, ...more } }),
    push(more) {
      orders.replace(pushed({ known: ["a"], ...more }));
      gate.recheck();
    },
    /** Resolves to the ids of the messages that enter the step. */
    step(step = 1) {
      const messages = inbox.claim(step === 1 ? "next-turn" : "next-step");
      const enter = () => messages.map(({ id }) => id);
      return fire("agent/pre-step", { agent, messages, turn: 1, step, signal }, enter);
    },
    tool: () => fire("tools/pre-execute", { agent, signal }, () => "ran"),
    allowedTool: () => fire("tools/execute", { agent, signal }, () => "ran"),
    /** As `model_call` makes one. `start` gives the chunks. */
    toolRequest(start, own = signal) {
      const stream = gate.toolRequest(agent, { provider: "p", model: "m" }, own, 60, start);
      return Array.fromAsync(stream).then((all) => all.at(-1).reason.kind);
    },
    request(options = {}, chunks = [{ type: "finish", reason: { kind: "stop" } }]) {
      const request = { sessionId: "a", provider: "p", model: "m", signal, ...options };
      const stream = fire("llm/stream", request, () => chunks);
      return Array.fromAsync(stream).then((all) => all.at(-1).reason.kind);
    },
  };
}
