// Asks Python what no sandboxed session may read or write: see core/protections.py.

import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { delimiter, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { canonical } from "./views.mjs";

const TIMEOUT_MS = 30_000;
const RETRY_MS = 10_000;

/**
 * Return the protections with their links resolved, in the form that `viewOf` takes.
 *
 * No session may read `secret`, except the parts in `offered`. None may write `sealed`, the
 * directories of dsh's `path`, or the teams' `copies`, nor replace the `links` that lead to them.
 * `person` is the person's home directory.
 */
export const resolved = (given) => ({
  offered: [],
  path: [],
  links: [],
  ...given,
  person: canonical(given.person),
  secret: given.secret.map(canonical),
  sealed: given.sealed.map(canonical),
  copies: given.copies.map(canonical),
  programs: (given.path ?? []).map(canonical),
});

/** Variables with such names stay in dsh. Its plugins may need them, and no session gets them. */
const CREDENTIAL = /KEY|PASSWORD|SECRET|TOKEN/i;
/**
 * These variables of the dynamic linker could load code into the program that makes the sandbox,
 * before it has confined anything. So no session gets them from a `.env` file.
 */
const LINKER_VARIABLE = /^(LD_|GLIBC_|GCONV_PATH$|LOCPATH$)/;

/**
 * Remove and return the variables that dsh loaded from a `.env` in the directory where it started.
 *
 * A session may have written that file, and a variable such as OPENSSL_CONF names code to load.
 */
function takeProjectVariables(ctx, dshHome) {
  // This service says where each variable came from. A `.env` in dsh's home is the person's own.
  const launch = ctx.get("launchEnvironment");
  const isFromProject = (name) => {
    const { source, path = "" } = launch?.get(name) ?? {};
    return source === "project-env" && canonical(dirname(path)) !== dshHome;
  };
  const names = Object.keys(process.env).filter((it) => isFromProject(it) && !CREDENTIAL.test(it));
  const taken = Object.fromEntries(names.map((name) => [name, process.env[name]]));
  for (const name of names) delete process.env[name];
  return taken;
}

/**
 * Return a function that gives the protections, and that asks Python again until it has answered.
 *
 * This also cuts the PATH of dsh down to directories that no session can write. The original PATH
 * is kept as `host.sessionsPath`, and the `.env` file's variables as `host.projectVariables`, for
 * the programs that sessions run.
 */
export function loadProtections(host, python, dshHome) {
  const ownCode = dirname(dirname(fileURLToPath(import.meta.url)));
  // Until Python has answered, Switchboard's home and dsh's are hidden entirely. So is the
  // person's dsh home, if this dsh is a run's.
  const fallback = {
    secret: [host.home, dshHome, process.env.DSH_RUN_PERSONS_HOME ?? dshHome],
    sealed: [ownCode],
    copies: [],
    person: homedir(),
  };
  let protections = resolved(fallback);
  let nextAttempt = 0;

  function current() {
    if (Date.now() < nextAttempt) return protections;
    const program = ["-I", "-X", "utf8", "-m", "dsh_switchboard.core.protections"];
    const args = [host.home, dshHome, process.execPath, ...process.argv.slice(1)];
    const options = { encoding: "utf8", timeout: TIMEOUT_MS, windowsHide: true };
    const { status, stdout } = spawnSync(python, [...program, ...args], options);
    nextAttempt = status === 0 ? Infinity : Date.now() + RETRY_MS;
    if (status === 0) {
      // The answer is the last line, whatever Python may have printed as it started.
      protections = resolved(JSON.parse(stdout.trim().split("\n").at(-1)));
      process.env.PATH = protections.path.join(delimiter);
    }
    return protections;
  }

  host.sessionsPath = process.env.PATH;
  // The sidecar reads this variable to build the PATH of a team's members and checks.
  process.env.DSH_SESSIONS_PATH = host.sessionsPath;
  const taken = takeProjectVariables(host.ctx, dshHome);
  host.projectVariables = Object.fromEntries(
    Object.entries(taken).filter(([name]) => !LINKER_VARIABLE.test(name)),
  );
  // dsh calls the inner function when it unloads the plugin.
  host.ctx.effect(() => () => {
    Object.assign(process.env, taken, { PATH: host.sessionsPath });
  });
  current(); // Ask at once, so that PATH is cut down before any session starts a program.
  return current;
}
