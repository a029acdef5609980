// Keeps track of what sessions' shells have started, so that Python can suspend it under a halt.

import { AsyncLocalStorage } from "node:async_hooks";
import { channel } from "node:diagnostics_channel";
import { wrap } from "./wrapping.mjs";

/** Each command gets its id in this variable, by which Python finds all that it has started. */
const JOB_VARIABLE = "SWITCHBOARD_COMMAND_ID";
/** The kinds of dsh's jobs that a halt can stop: commands, terminals, and workflows of agents. */
const KNOWN_KINDS = ["bash", "pwsh", "pty-send", "workflow"];
const LONGEST_LABEL = 200;
// A command that has ended may have left a daemon behind, so this many are remembered.
const ENDED_KEPT = 1000;

const newChildProcesses = channel("child_process");
/** Return the prefix that related tools share, such as `terminal` for `terminal_send`. */
const familyOf = (call) => call?.name.split("_")[0];
const labelOf = (text) => String(text).slice(0, LONGEST_LABEL).toWellFormed();

/** Call `spawn`, and return its handle with the new process's id, which only Node reports. */
function withPid(spawn) {
  let child;
  const note = (message) => {
    child = message.process;
  };
  newChildProcesses.subscribe(note);
  try {
    return { handle: spawn(), pid: child?.pid };
  } finally {
    newChildProcesses.unsubscribe(note);
  }
}

/** Return whether a process group still has any process. Signal 0 only tests for that. */
function hasProcesses(group) {
  try {
    return Boolean(group) && process.kill(-group, 0);
  } catch {
    return false;
  }
}

/**
 * Start tracking commands, and return a function that lists the background ones under a halt.
 * `changed` is called whenever that list may have changed.
 */
export function trackJobs(host, gate, orders, changed) {
  const { ctx } = host;
  const currentCall = new AsyncLocalStorage();
  /** The tool calls that are running. */
  const openCalls = new Set();
  /** The commands and terminals that are running, as `describe` gives them. */
  const running = new Set();
  const ended = [];
  let serial = 0;

  ctx.on("tools/execute", async (call, next) => {
    const open = { name: call.name, sessionId: call.agent?.id, command: call.arguments?.command };
    openCalls.add(open);
    changed();
    try {
      return await currentCall.run(open, next);
    } finally {
      openCalls.delete(open);
      changed();
    }
  });

  /**
   * Describe the process that is being started, or return undefined unless it is a model's shell.
   */
  function describe(spec, isTerminal) {
    // `spec` holds the options of dsh's `spawn`. dsh sets these two variables for a model's shell.
    const agent = spec.env?.DSH_SHELL && ctx.agents.get(spec.env.DSH_SESSION_ID);
    if (!agent) return undefined;
    const call = currentCall.getStore();
    return {
      id: `${host.processId}/${++serial}`,
      lineage: host.lineage(agent.id),
      label: labelOf(isTerminal ? "terminal" : (call?.command ?? spec.argv.at(-1))),
      // These are the holds that the turn may pass, since the person prompted it in spite of them.
      // Such a halt does not suspend the command.
      passes: gate.passesOf(agent),
      // In a sandbox with its own process ids, every process ends with the command.
      leavesNoProcess: spec.argv.includes("--unshare-pid"),
      isTerminal,
      call,
    };
  }

  const withJobId = (spec, { id }) => ({ ...spec, env: { ...spec.env, [JOB_VARIABLE]: id } });

  /** Keep a command among the running ones until the promise `finished` settles. */
  function follow(command, pid, finished) {
    running.add(Object.assign(command, { pid }));
    const end = () => {
      running.delete(command);
      if (!command.leavesNoProcess) ended.push(command);
      if (ended.length > ENDED_KEPT) {
        // Forget the oldest command that has no process left, or failing that the oldest of all.
        const oldestEmpty = ended.findIndex((each) => !hasProcesses(each.pid));
        ended.splice(Math.max(oldestEmpty, 0), 1);
      }
      changed();
    };
    finished.then(end, end);
    changed();
  }

  wrap(ctx, "subprocess", "spawn", (spawn, spec) => {
    const command = describe(spec, false);
    if (!command) return spawn(spec);
    const { handle, pid } = withPid(() => spawn(withJobId(spec, command)));
    // A suspended process cannot act on the signal that asks it to end. Marking the command as
    // ending takes it off the list, so that Python lets it continue.
    spec.signal?.addEventListener("abort", () => {
      command.isEnding = true;
      changed();
    });
    // A cancelled command counts as running until all its processes have exited.
    const finished = handle.done.then(() => (command.isEnding ? handle.waitForExit() : undefined));
    follow(command, pid, finished);
    return handle;
  });

  wrap(ctx, "subprocess", "spawnTerminal", async (spawn, spec) => {
    const command = describe(spec, true);
    if (!command) return spawn(spec);
    const handle = await spawn(withJobId(spec, command));
    follow(command, handle.pid, handle.done);
    return handle;
  });

  /**
   * Return whether a tool call may be waiting for a command. A halt lets that call finish first.
   */
  function isInForeground({ isTerminal, call, lineage }) {
    if (!isTerminal) return openCalls.has(call);
    // A terminal outlives the call that opened it, so any related call of its session may use it.
    const usesIt = (open) => open.sessionId === lineage[0] && familyOf(open) === familyOf(call);
    return [...openCalls].some(usesIt);
  }

  /**
   * Return whether a halt covers a command. If its subagent has been unloaded, the nearest loaded
   * ancestor decides.
   */
  function isHalted({ lineage, passes }) {
    const loaded = lineage.find((id) => ctx.agents.get(id)) ?? lineage[0];
    // An `unsure` halt holds a session only until Python says whether it really covers it.
    return orders.haltsOn(loaded).some((halt) => !halt.unsure && !passes?.has(halt.id));
  }

  /**
   * List other plugins' jobs under a halt. They cannot be suspended, since only a label is known.
   */
  const foreignJobs = () =>
    ctx.agents
      .list()
      .filter(({ id }) => isHalted({ lineage: [id] }))
      .flatMap(({ id }) => host.runningJobs(id))
      .filter(({ kind }) => !KNOWN_KINDS.includes(kind))
      .map(({ id, owner, label }) => ({ id, sessionId: owner, label: labelOf(label) }));

  return () => {
    if (!orders.pushed.halts.length) return [];
    const about = ({ id, lineage, label }) => ({ id, sessionId: lineage[0], label });
    const inBackground = [...running].filter((it) => !it.isEnding && !isInForeground(it));
    return [
      ...inBackground.filter(isHalted).map((it) => ({ ...about(it), pid: it.pid })),
      ...ended.filter(isHalted).map((it) => ({ ...about(it), hasEnded: true })),
      ...foreignJobs(),
    ];
  };
}
