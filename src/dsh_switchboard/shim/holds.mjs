// Implements host/holds.py: takes Python's orders about who is held, and reports who has stopped.
// gate.mjs does the stopping. This module also shows a notice in the chat of each held session.

import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Gate } from "./gate.mjs";
import { report, TEARDOWN } from "./host.mjs";
import { trackJobs } from "./jobs.mjs";
import { chargeFiles } from "./meter.mjs";
import { Orders } from "./orders.mjs";

// dsh aborts a turn in the same way when it exits and when a parent interrupts a subagent. If dsh
// is still running after this long, it was an interruption.
const ABORT_GRACE_MS = 3000;
// A session that is held only until Python has heard of it gets no notice for this long.
const UNSURE_QUIET_MS = 2000;
const NOTHING = JSON.stringify([[], []]);
const RELEASED = "The hold has ended, and this session goes on.";
// This stands for a notice that must be shown again. The chat folds a notice away with its turn, so
// it is out of sight after a prompt of the person's has passed the hold.
const FOLDED = Symbol();

/** Read the halts and caps that were last in force. They apply until a sidecar has started. */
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
  /** The reports of held turns that were aborted within `ABORT_GRACE_MS`, by session id. */
  const undecided = new Map();
  /** The notice that was last shown in each agent's chat. */
  const shown = new Map();
  /** When each agent was first held only because Python had not heard of it. */
  const unsureSince = new WeakMap();
  /** The agents whose last notice was of a cap that had been carried into their turn. */
  const heldForOthers = new WeakSet();
  /** The stopped sessions and the jobs that Python was last told of, as JSON. */
  let reported = NOTHING;
  let isReviewScheduled = false;
  /** Whether `HoldsChanged` has been sent since Python last called `apply`. */
  let hasNudged = false;

  function describeStopped(agent) {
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
    return [...agents.map(describeStopped), ...undecided.values()];
  }

  /** Show text in a session's chat as a slash command's result, which dsh keeps from the model. */
  function say({ session }, text) {
    const commandId = `switchboard-${randomUUID()}`;
    session.append("command/run", { commandId, name: "switchboard", source: { kind: "user" } });
    session.append("command/done", { commandId, kind: "success", text });
  }

  /**
   * Return whether to show a hold's notice. Every new session is held briefly, until Python knows
   * it.
   */
  function isWorthSaying(agent, hold) {
    if (!hold.unsure) return true;
    if (!unsureSince.has(agent)) {
      unsureSince.set(agent, performance.now());
      setTimeout(changed, 2 * UNSURE_QUIET_MS).unref();
    }
    return performance.now() - unsureSince.get(agent) > UNSURE_QUIET_MS;
  }

  /**
   * Return whether a turn that a carried cap held has moved on to other work. The cap may well
   * still be reached, so the chat must not say that the hold has ended.
   */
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
    } else {
      const hadNotice = shown.delete(agent);
      if (hadNotice && isRunning && !hasGivenWay(agent)) say(agent, RELEASED);
    }
  }

  const updateChats = host.guarded("holds", () => ctx.agents.list().forEach(updateChat));

  /** Tell Python if the next report would have news, and bring the chats' notices up to date. */
  function review() {
    isReviewScheduled = false;
    if (!ctx.get("agents")) return; // dsh is exiting.
    const hasJournal = orders.charges.length || orders.cutOff.length || orders.lacksPrice;
    if (!hasNudged && (hasJournal || JSON.stringify([stopped(), haltedJobs()]) !== reported)) {
      hasNudged = true;
      host.emit("HoldsChanged", {});
    }
    updateChats();
  }

  /** Schedule one review for any number of changes, unless there is nothing to review. */
  function changed() {
    const matters = !orders.isQuiet || orders.charges.length || shown.size;
    if (isReviewScheduled || !(matters || reported !== NOTHING)) return;
    isReviewScheduled = true;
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
        const decide = () => {
          if (undecided.delete(agent.id)) changed();
        };
        setTimeout(decide, ABORT_GRACE_MS).unref();
      }
      return cancel(cause, { ...options, keepInbox: true });
    };
  });

  return {
    apply({ orders: pushed }) {
      orders.replace(pushed);
      if (!orders.charges.length) files.clear();
      gate.recheck();
      const now = stopped();
      const jobs = haltedJobs();
      reported = JSON.stringify([now, jobs]);
      hasNudged = false;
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
