// Implements host/commands.py: runs a program in dsh's sandbox, and leaves no process behind.
import { refusal } from "./host.mjs";
import { withRemovals } from "./programs.mjs";

/** How long a program has to exit after it is asked to, before it is killed. */
const GRACE_MS = 300;
/** How often a command is started again that SIGINT has ended. */
const RESTARTS = 4;

const policyFor = ({ root, cwd, readable, writable, hidden, readOnly }) => ({
  mode: root ? "workspace-write" : "read-only",
  workspaceRoot: root ?? cwd,
  // This field is our own. confinement.mjs builds the command's view of the files from it.
  commandPaths: { granted: root ? [root] : [], writable, hidden, readable, readOnly, cwd },
});

/** Return the command line that runs `argv` in the sandbox. */
async function confine({ need }, argv, paths, signal) {
  try {
    return (await need("sandbox").confine(argv, policyFor(paths), signal)).argv;
  } catch (error) {
    if (error.code !== "SANDBOX_UNAVAILABLE") throw error;
    throw refusal("sandbox-unavailable", "dsh has no sandbox here. On Linux, install bubblewrap.");
  }
}

/** Implement `enclose` of host/agents.py. */
export async function enclose(host, { command, readOnly }, signal) {
  const paths = { ...command, readOnly };
  const view = host.sandboxes.viewUnder(policyFor(paths));
  return {
    argv: await confine(host, command.argv, paths, signal),
    access: Object.fromEntries(view.map(({ path, access }) => [path, access])),
    environment: { ...process.env, PATH: host.sessionsPath, ...host.projectVariables },
  };
}

export function commands(host) {
  const { need } = host;
  /**
   * A promise for each cancelled command whose processes are still exiting. A cancelled call
   * returns at once, so the next command waits for these before it starts.
   */
  const exiting = new Set();

  async function run({ command }, signal, restartsLeft = RESTARTS) {
    const { cwd, input, seconds, keptBytes } = command;
    await Promise.all(exiting);
    const argv = command.confined
      ? await confine(host, command.argv, command, signal)
      : command.argv;
    signal.throwIfAborted();
    const timeout = AbortSignal.timeout(seconds * 1000);
    const kept = { maxBytes: keptBytes };
    const child = need("subprocess").spawn({
      isOurs: true, // This tells programs.mjs that Switchboard, and not dsh, starts the program.
      argv,
      cwd,
      env: withRemovals(command.env),
      signal: AbortSignal.any([signal, timeout]),
      graceMs: GRACE_MS,
      stdio: { stdin: input === null ? "ignore" : { data: input }, stdout: kept, stderr: kept },
    });
    const exited = Promise.withResolvers();
    signal.addEventListener("abort", () => exiting.add(exited.promise));
    try {
      const { exitCode, signal: endedBy } = await child.done;
      // A new process is in the terminal's process group for an instant, and Ctrl-C can end it
      // there before it has begun. That must not count against the work that it was to check.
      if (endedBy === "SIGINT" && command.confined && restartsLeft) {
        return await run({ command }, signal, restartsLeft - 1);
      }
      const out = child.collected.stdout.readFrom(0);
      const err = child.collected.stderr.readFrom(0);
      const timedOut = timeout.aborted;
      return { exitCode, stdout: out.text, stderr: err.text, cut: out.lossy, timedOut };
    } finally {
      child.terminate();
      await child.waitForExit().finally(() => {
        exiting.delete(exited.promise);
        exited.resolve();
      });
    }
  }

  return {
    // dsh refuses to build even this trivial command line if it has no sandbox.
    canConfine: (_, signal) =>
      confine(host, ["true"], { cwd: host.home, readable: [] }, signal).then(
        () => true,
        () => false,
      ),
    run,
  };
}
