// Implements host/holds.py: takes Python's orders about who is held, and reports who has stopped.
// gate.mjs does the stopping. This module also shows a notice in the chat of each held session.

import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Gate } from "./gate.mjs";
import { report, UNLOAD_CAUSES } from "./host.mjs";
import { trackJobs } from "./jobs.mjs";
import { chargeFiles } from "./meter.mjs";
import { Orders } from "./orders.mjs";

// dsh aborts a turn in the same way when it exits and when a parent interrupts a subagent. If dsh
// is still running after this long, it was an interruption.
const ABORT_GRACE_MS = 3000;
// A session that is held only until Python has heard of it gets no notice for this long.
const UNSURE_QUIET_MS = 2000;
/** The value of `reported` when no session is stopped and no job is halted. */
const NOTHING_REPORTED = JSON.stringify([[], []]);
const RELEASED = "The hold has ended, and this session goes on.";
// This takes a notice's place in `shown` while a prompt of the person's is passing the hold. dsh's
// chat collapses each finished turn, with any notice in it, so the notice must then be shown again.
const SHOW_AGAIN = Symbol();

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
  /**
   * The held turns that were aborted in the last `ABORT_GRACE_MS`, by session id. They are still
   * reported as stopped, so that Python can carry them on later if dsh is in fact exiting.
   */
  const justAborted = new Map();
  /** The notice that was last shown in each agent's chat. */
  const shown = new Map();
  /** When each agent was first held only because Python had not heard of it. */
  const unsureSince = new WeakMap();
  /** The agents whose last notice was of a cap that had been carried into their turn. */
  const heldByCarriedCap = new WeakSet();
  /** The stopped sessions and the jobs that Python was last told of, as JSON. */
  let reported = NOTHING_REPORTED;
  let isRefreshScheduled = false;
  /** Whether `HoldsChanged` has been sent since Python last called `apply`. */
  let hasSentHoldsChanged = false;

  function describeStopped(agent) {
    // A goal is an aim for which dsh keeps starting turns, as long as the goal is "armed".
    const goal = ctx.get("goals")?.get(agent)?.activation === "armed";
    const awaited = gate.isAwaited(agent);
    const unpriced = gate.holdsStopping(agent).find((hold) => hold.unpriced)?.unpriced;
    const caps = gate.turnCaps.of(agent);
    return { sessionId: agent.id, finishing: gate.finishing(agent), goal, awaited, unpriced, caps };
  }

  const isStopped = (agent) => agent.status === "running" && gate.holdsStopping(agent).length > 0;

  function stopped() {
    const agents = ctx.agents
      .list()
      .filter((agent) => isStopped(agent) && !justAborted.has(agent.id));
    return [...agents.map(describeStopped), ...justAborted.values()];
  }

  /** Show text in a session's chat as a slash command's result, which dsh keeps from the model. */
  function say({ session }, text) {
    const commandId = `switchboard-${randomUUID()}`;
    session.append("command/run", { commandId, name: "switchboard", source: { kind: "user" } });
    session.append("command/done", { commandId, kind: "success", text });
  }

  /**
   * Return whether to show a hold's notice. An `unsure` hold lasts only until Python has looked at
   * the session, which usually takes a moment, so its notice is shown only after a delay.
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
  const hasGivenWay = (agent) => heldByCarriedCap.has(agent) && !gate.turnCaps.of(agent).length;

  function updateChat(agent) {
    const [hold] = gate.holdsStopping(agent);
    const isRunning = agent.status === "running";
    if (!hold) unsureSince.delete(agent);
    if (hold) {
      const isNews = isRunning ? shown.get(agent) !== hold.notice : shown.get(agent) === SHOW_AGAIN;
      if (!isNews || !isWorthSaying(agent, hold)) return;
      shown.set(agent, hold.notice);
      if (hold.isCarried) heldByCarriedCap.add(agent);
      else heldByCarriedCap.delete(agent);
      say(agent, hold.notice);
    } else if (shown.has(agent) && orders.on(host.lineage(agent.id)).length) {
      // The hold is still in force, and only this turn may pass it.
      shown.set(agent, SHOW_AGAIN);
    } else {
      const hadNotice = shown.delete(agent);
      if (hadNotice && isRunning && !hasGivenWay(agent)) say(agent, RELEASED);
    }
  }

  const updateChats = host.guarded("holds", () => ctx.agents.list().forEach(updateChat));

  /** Tell Python if the next report would have news, and bring the chats' notices up to date. */
  function refresh() {
    isRefreshScheduled = false;
    if (!ctx.get("agents")) return; // dsh is exiting.
    const hasJournal = orders.charges.length || orders.cutOff.length || orders.lacksPrice;
    const differsFromReport = () => JSON.stringify([stopped(), haltedJobs()]) !== reported;
    if (!hasSentHoldsChanged && (hasJournal || differsFromReport())) {
      hasSentHoldsChanged = true;
      host.emit("HoldsChanged", {});
    }
    updateChats();
  }

  /** Schedule one refresh for any number of changes, unless there is nothing to refresh. */
  function changed() {
    const mayHaveNews =
      !orders.isQuiet || orders.charges.length || shown.size || reported !== NOTHING_REPORTED;
    if (isRefreshScheduled || !mayHaveNews) return;
    isRefreshScheduled = true;
    setImmediate(host.guarded("holds", refresh));
  }

  gate.listen();
  host.gate = gate; // models.mjs sends its own requests through the gate.
  host.on("agent/status", changed);
  host.on("agent/disposed", ({ agent }) => void shown.delete(agent));

  // dsh empties each inbox as it exits. A held session's prompts must still be there afterwards.
  host.on("agent/created", ({ agent }) => {
    const cancel = agent.cancel.bind(agent);
    agent.cancel = (cause, options) => {
      const unloadsHeldSession =
        UNLOAD_CAUSES.includes(cause?.kind) && gate.holdsStopping(agent).length > 0;
      if (!unloadsHeldSession) return cancel(cause, options);
      if (agent.status === "running" && !justAborted.has(agent.id)) {
        justAborted.set(agent.id, {
          sessionId: agent.id,
          awaited: gate.isAwaited(agent),
          caps: gate.turnCaps.of(agent),
        });
        const stopReporting = () => {
          if (justAborted.delete(agent.id)) changed();
        };
        setTimeout(stopReporting, ABORT_GRACE_MS).unref();
      }
      return cancel(cause, { ...options, keepInbox: true });
    };
  });

  return {
    apply({ orders: pushed }) {
      orders.replace(pushed);
      const storeHasAllCharges = !orders.charges.length;
      if (storeHasAllCharges) files.clear();
      gate.recheck();
      const stoppedNow = stopped();
      const jobs = haltedJobs();
      reported = JSON.stringify([stoppedNow, jobs]);
      hasSentHoldsChanged = false;
      updateChats();
      return {
        stopped: stoppedNow,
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
