// The `holds` facet: applies Python's orders, reports who has stopped, and says so in their chats.

import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Gate } from "./gate.mjs";
import { report, TEARDOWN } from "./host.mjs";
import { trackJobs } from "./jobs.mjs";
import { chargeFiles } from "./meter.mjs";
import { Orders } from "./orders.mjs";

// An exit aborts turns just as a parent's interruption does. Only a dsh that lives on tells which.
const ABORT_GRACE_MS = 3000;
const UNSURE_QUIET_MS = 2000;
const NOTHING = JSON.stringify([[], []]);
const RELEASED = "The hold has ended, and this session goes on.";
// The chat folds a notice away with its turn, so one is due again after the person's own turn.
const FOLDED = Symbol();

/** The halts and caps that were last in force. They stand until a sidecar has started. */
function ordersLeftIn(home) {
  const path = join(home, "halts.json");
  try {
    return new Orders(existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined);
  } catch (error) {
    report(`${path} cannot be read: ${error.message}`);
    return new Orders();
  }
}

export function holds(host) {
  const { ctx } = host;
  const orders = ordersLeftIn(host.home);
  const files = chargeFiles(host);
  const gate = new Gate(host, orders, changed, files);
  const haltedJobs = trackJobs(host, gate, orders, changed);
  /** By session id, for held turns that were aborted a moment ago. */
  const undecided = new Map();
  /** By agent, the notice that its chat last got. */
  const shown = new Map();
  const unsureSince = new WeakMap();
  /** The agents whose last notice was of a cap that had been carried into their turn. */
  const heldForOthers = new WeakSet();
  let reported = NOTHING;
  let isDue = false;
  let hasNudged = false;

  function stoppedNow(agent) {
    const goal = ctx.get("goals")?.get(agent)?.activation === "armed";
    const awaited = gate.isAwaited(agent);
    const unpriced = gate.stopping(agent).find((hold) => hold.unpriced)?.unpriced;
    const caps = gate.turnCaps.of(agent);
    return { sessionId: agent.id, finishing: gate.finishing(agent), goal, awaited, unpriced, caps };
  }

  const isStopped = (agent) => agent.status === "running" && gate.stopping(agent).length > 0;

  function stopped() {
    const agents = ctx.agents
      .list()
      .filter((agent) => isStopped(agent) && !undecided.has(agent.id));
    return [...agents.map(stoppedNow), ...undecided.values()];
  }

  /** dsh shows a command's result in the chat, and keeps it from the model. */
  function say({ session }, text) {
    const commandId = `switchboard-${randomUUID()}`;
    session.append("command/run", { commandId, name: "switchboard", source: { kind: "user" } });
    session.append("command/done", { commandId, kind: "success", text });
  }

  /** A new session is unknown to Python for a moment, which is not worth a notice. */
  function isWorthSaying(agent, hold) {
    if (!hold.unsure) return true;
    if (!unsureSince.has(agent)) {
      unsureSince.set(agent, performance.now());
      setTimeout(changed, 2 * UNSURE_QUIET_MS).unref();
    }
    return performance.now() - unsureSince.get(agent) > UNSURE_QUIET_MS;
  }

  /** Its turn is now another's, so the cap that held it may well be reached still. */
  const hasGivenWay = (agent) => heldForOthers.has(agent) && !gate.turnCaps.of(agent).length;

  function updateChat(agent) {
    const [hold] = gate.stopping(agent);
    const isRunning = agent.status === "running";
    if (!hold) unsureSince.delete(agent);
    if (hold) {
      const isNews = isRunning ? shown.get(agent) !== hold.notice : shown.get(agent) === FOLDED;
      if (!isNews || !isWorthSaying(agent, hold)) return;
      shown.set(agent, hold.notice);
      if (hold.isCarried) heldForOthers.add(agent);
      else heldForOthers.delete(agent);
      say(agent, hold.notice);
    } else if (shown.has(agent) && orders.on(host.lineage(agent.id)).length) {
      shown.set(agent, FOLDED);
    } else if (shown.delete(agent) && isRunning && !hasGivenWay(agent)) say(agent, RELEASED);
  }

  const updateChats = host.guarded("holds", () => ctx.agents.list().forEach(updateChat));

  function review() {
    isDue = false;
    if (!ctx.get("agents")) return; // dsh is exiting.
    const hasJournal = orders.charges.length || orders.cutOff.length || orders.lacksPrice;
    if (!hasNudged && (hasJournal || JSON.stringify([stopped(), haltedJobs()]) !== reported)) {
      hasNudged = true;
      host.emit("HoldsChanged", {});
    }
    updateChats();
  }

  function changed() {
    const matters = !orders.isQuiet || orders.charges.length || shown.size;
    if (isDue || !(matters || reported !== NOTHING)) return;
    isDue = true;
    setImmediate(host.guarded("holds", review));
  }

  gate.listen();
  host.gate = gate;
  host.on("agent/status", changed);
  host.on("agent/disposed", ({ agent }) => void shown.delete(agent));

  // dsh empties each inbox as it exits. A held session's prompts must still be there afterwards.
  host.on("agent/created", ({ agent }) => {
    const cancel = agent.cancel.bind(agent);
    agent.cancel = (cause, options) => {
      if (!TEARDOWN.includes(cause?.kind) || !gate.stopping(agent).length) {
        return cancel(cause, options);
      }
      if (agent.status === "running" && !undecided.has(agent.id)) {
        undecided.set(agent.id, {
          sessionId: agent.id,
          awaited: gate.isAwaited(agent),
          caps: gate.turnCaps.of(agent),
        });
        setTimeout(() => undecided.delete(agent.id) && changed(), ABORT_GRACE_MS).unref();
      }
      return cancel(cause, { ...options, keepInbox: true });
    };
  });

  return {
    apply({ orders: pushed }) {
      orders.replace(pushed);
      if (!orders.charges.length) files.clear();
      gate.recheck();
      const [now, jobs] = [stopped(), haltedJobs()];
      [reported, hasNudged] = [JSON.stringify([now, jobs]), false];
      updateChats();
      return {
        stopped: now,
        jobs,
        charges: orders.charges,
        cutOff: orders.cutOff,
        routes: [...orders.routes],
      };
    },
    orders: () => orders.pushed,
    turnCaps: () => Object.fromEntries(gate.turnCaps.latest),
    putTurnUnder: ({ sessionId, caps }) => gate.turnCaps.put(host.agent(sessionId), caps),
  };
}
