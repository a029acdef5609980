// Starts the first sidecar of a run's own dsh before dsh has loaded any plugin. Each takes about a
// second to load, and this lets them do so side by side. link.mjs then takes the process over.

const { spawn } = require("node:child_process");

let hasStarted = false;
/** The process and its command line, until they are taken. */
let early;

/** The first sidecar's variables. A run's dsh then drops its keys, which Codex may need. */
let firstEnvironment;

exports.spawnSidecar = ([program, ...args], env = firstEnvironment) =>
  spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], windowsHide: true, env });

/** Start the sidecar, unless that has been done. dsh evaluates its configuration many times. */
exports.start = (command) => {
  if (hasStarted) return;
  hasStarted = true;
  // protections.mjs sets these two for every later sidecar, but has not run yet.
  const paths = { PATH: process.env.DSH_RUN_OWN_PATH, DSH_SESSIONS_PATH: process.env.PATH };
  firstEnvironment = { ...process.env, ...paths };
  const child = exports.spawnSidecar(command);
  child.on("error", () => {}); // The next start fails in the same way, and is reported.
  early = { child, command };
};

/** Return the process, once, if it still runs and no patch has changed the command line. */
exports.take = (wanted) => {
  const { child, command } = early ?? {};
  early = undefined;
  const isRunning = child?.pid && child.exitCode === null && child.signalCode === null;
  if (isRunning && String(command) === String(wanted)) return child;
  child?.kill("SIGKILL");
};
