// Keeps track of what sessions' shells have started, so that Python can suspend it under a halt.

import { AsyncLocalStorage } from "node:async_hooks";
import { channel } from "node:diagnostics_channel";
import { wrap } from "./wrapping.mjs";

/** Each command gets its id in this variable, by which Python finds all that it has started. */
const MARK = "SWITCHBOARD_COMMAND_ID";
/** The kinds of dsh's jobs that are a command or a terminal, or whose agents the gate parks. */
const KNOWN_KINDS = ["bash", "pwsh", "pty-send", "workflow"];
const LONGEST_LABEL = 200;
// A command that has ended may have left a daemon behind, so the latest are still looked for.
const ENDED_KEPT = 1000;

const newChild = channel("child_process");
/** A terminal is used by tools of one family, such as `terminal_open` and `terminal_send`. */
const familyOf = (call) => call?.name.split("_")[0];
const labelOf = (text) => String(text).slice(0, LONGEST_LABEL).toWellFormed();

/** dsh does not say which process it has started, but Node does. */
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

function hasProcesses(group) {
  try {
    return Boolean(group) && process.kill(-group, 0);
  } catch {
    return false;
  }
}

/** Returns a function that lists the background work which a halt covers just now. */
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

  /** Undefined unless a model's shell is being started. The person's own terminal is none. */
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
      // Nothing outlives the command in a sandbox with process ids of its own.
      leavesNothing: spec.argv.includes("--unshare-pid"),
      isTerminal,
      call,
    };
  }

  const marked = (spec, { id }) => ({ ...spec, env: { ...spec.env, [MARK]: id } });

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
    // A suspended process cannot act on the signal that asks it to end, so it is let go on.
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

  /** A tool that has begun finishes first, and it may be waiting for this command. */
  function isInForeground({ isTerminal, call, lineage }) {
    if (!isTerminal) return openCalls.has(call);
    const usesIt = (open) => open.sessionId === lineage[0] && familyOf(open) === familyOf(call);
    return [...openCalls].some(usesIt);
  }

  /** A subagent that dsh has unloaded is covered by what covers its nearest loaded ancestor. */
  function isHalted({ lineage, passes }) {
    const loaded = lineage.find((id) => ctx.agents.get(id)) ?? lineage[0];
    return orders.haltsOn(loaded).some((halt) => !halt.unsure && !passes?.has(halt.id));
  }

  /** Another plugin's jobs, of which nothing is known but the name. */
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
