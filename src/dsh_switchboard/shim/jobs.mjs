// Keeps track of what sessions' shells have started, so that Python can suspend it under a halt.

import { AsyncLocalStorage } from "node:async_hooks";
import { channel } from "node:diagnostics_channel";
import { wrap } from "./wrapping.mjs";

/** Each command gets its id in this variable, by which Python finds all that it has started. */
const MARK = "SWITCHBOARD_COMMAND_ID";
/** The kinds of dsh's jobs that a halt can stop: commands, terminals, and workflows of agents. */
const KNOWN_KINDS = ["bash", "pwsh", "pty-send", "workflow"];
const LONGEST_LABEL = 200;
// A command that has ended may have left a daemon behind, so this many are remembered.
const ENDED_KEPT = 1000;

const newChild = channel("child_process");
/** Return the prefix that related tools share, such as `terminal` for `terminal_send`. */
const familyOf = (call) => call?.name.split("_")[0];
const labelOf = (text) => String(text).slice(0, LONGEST_LABEL).toWellFormed();

/** Call `spawn`, and return its handle with the new process's id, which only Node reports. */
function withPid(spawn) {
  let child;
  const note = (message) => {
    child = message.process;
  };
  newChild.subscribe(note);
  try {
    return { handle: spawn(), pid: child?.pid };
  } finally {
    newChild.unsubscribe(note);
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

/** Start tracking commands, and return a function that lists the background ones under a halt. */
export function trackJobs(host, gate, orders, changed) {
  const { ctx } = host;
  const currentCall = new AsyncLocalStorage();
  const openCalls = new Set();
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
    const agent = spec.env?.DSH_SHELL && ctx.agents.get(spec.env.DSH_SESSION_ID);
    if (!agent) return undefined;
    const call = currentCall.getStore();
    return {
      id: `${host.processId}/${++serial}`,
      lineage: host.lineage(agent.id),
      label: labelOf(isTerminal ? "terminal" : (call?.command ?? spec.argv.at(-1))),
      // What the person asks for in spite of a halt is not suspended by that halt.
      passes: gate.passesOf(agent),
      // In a sandbox with its own process ids, every process ends with the command.
      leavesNothing: spec.argv.includes("--unshare-pid"),
      isTerminal,
      call,
    };
  }

  const marked = (spec, { id }) => ({ ...spec, env: { ...spec.env, [MARK]: id } });

  /** Keep a command among the running ones until the promise `over` settles. */
  function follow(command, pid, over) {
    running.add(Object.assign(command, { pid }));
    const end = () => {
      running.delete(command);
      if (!command.leavesNothing) ended.push(command);
      if (ended.length > ENDED_KEPT) {
        const oldestEmpty = ended.findIndex((each) => !hasProcesses(each.pid));
        ended.splice(Math.max(oldestEmpty, 0), 1);
      }
      changed();
    };
    over.then(end, end);
    changed();
  }

  wrap(ctx, "subprocess", "spawn", (spawn, spec) => {
    const command = describe(spec, false);
    if (!command) return spawn(spec);
    const { handle, pid } = withPid(() => spawn(marked(spec, command)));
    // A suspended process cannot act on the signal that asks it to end. Marking the command as
    // ending takes it off the list, so that Python lets it continue.
    spec.signal?.addEventListener("abort", () => {
      command.isEnding = true;
      changed();
    });
    follow(
      command,
      pid,
      handle.done.then(() => command.isEnding && handle.waitForExit()),
    );
    return handle;
  });

  wrap(ctx, "subprocess", "spawnTerminal", async (spawn, spec) => {
    const command = describe(spec, true);
    if (!command) return spawn(spec);
    const handle = await spawn(marked(spec, command));
    follow(command, handle.pid, handle.done);
    return handle;
  });

  /**
   * Return whether a tool call may be waiting for a command. A halt lets that call finish first.
   */
  function isInForeground({ isTerminal, call, lineage }) {
    if (!isTerminal) return openCalls.has(call);
    const usesIt = (open) => open.sessionId === lineage[0] && familyOf(open) === familyOf(call);
    return [...openCalls].some(usesIt);
  }

  /**
   * Return whether a halt covers a command. If its subagent has been unloaded, the nearest loaded
   * ancestor decides.
   */
  function isHalted({ lineage, passes }) {
    const loaded = lineage.find((id) => ctx.agents.get(id)) ?? lineage[0];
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
