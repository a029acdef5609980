// Intercepts the programs that dsh starts, to set their environment and to sandbox two of them.
// Those two would otherwise work on a session's files from outside the sandbox: the search tools'
// ripgrep, and the git with which dsh lists changed files.
//
// A `spec` holds the options of dsh's `spawn`, such as `argv` and `env`. It has `isOurs` if the
// command is Switchboard's own, from commands.mjs.

import { accessSync, constants } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { hiddenError, isHidden } from "./file_tools.mjs";
import { runnerOf } from "./runners.mjs";
import { canonical, HIDDEN, isInside } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

/** Return a program's full path on dsh's own PATH, or undefined if it is not there. */
export function ownProgram(name) {
  if (name !== basename(name) || process.platform === "win32") return name;
  for (const directory of (process.env.PATH ?? "").split(delimiter).filter(isAbsolute)) {
    try {
      accessSync(join(directory, name), constants.X_OK);
      return join(directory, name);
    } catch {}
  }
}

/** Turn each null into undefined, which is how dsh is told to remove a variable. */
export const withRemovals = (env) =>
  Object.fromEntries(Object.entries(env ?? {}).map(([name, value]) => [name, value ?? undefined]));

/** Return whether the program is ripgrep, which is called `rg` or, beside dsh, `<dsh>-rg`. */
const isSearch = ({ argv }) => /(^|-)rg(\.exe)?$/.test(basename(argv[0]));

/** Return whether this is the git that dsh runs to list changed files, judging by its options. */
const isListingChanges = ({ argv, env, stdio }) =>
  /^git(\.exe)?$/i.test(basename(argv[0])) &&
  env?.GIT_OPTIONAL_LOCKS === "0" &&
  typeof stdio.stdout === "object";

/** A made-up result of git's. Given this, dsh lists only what the file tools changed. */
const NO_REPOSITORY = {
  done: { exitCode: 128, signal: null },
  collected: { stderr: { readFrom: () => ({ text: "not a git repository" }) } },
};

/**
 * Return a stand-in for a process that has yet to start, since dsh's `spawn` cannot wait for the
 * sandbox's command line. It has only the members that dsh uses when it runs ripgrep or git.
 */
function pendingProcess(starting) {
  let child;
  return {
    done: starting.then((started) => {
      child = started;
      return child.done;
    }),
    get collected() {
      return child.collected;
    },
  };
}

export function guardPrograms(host, sandboxes) {
  const { ctx } = host;

  /**
   * Return the command line that runs `argv` in the sandbox, or undefined if there is no sandbox.
   */
  async function confined(argv, policy, signal) {
    try {
      return (await ctx.get("sandbox")?.confine(argv, policy, signal))?.argv;
    } catch (error) {
      if (error.code !== "SANDBOX_UNAVAILABLE") throw error;
    }
  }

  /** Do the same as `confined`, but return undefined unless the sandbox can hide files. */
  async function confinedWithHiding(argv, policy, signal) {
    const result = await confined(argv, policy, signal);
    return result && runnerOf(result) !== "other" ? result : undefined;
  }

  const readOnly = (policy) => ({ ...policy, mode: "read-only" });

  // ripgrep's own errors do not reach the model, so a search that cannot be made is refused here.
  ctx.on("tools/execute", async (call, next) => {
    if (!["grep", "glob"].includes(call.name)) return next();
    const policy = sandboxes.policyOf(call.agent?.session);
    if (!policy) return next();
    const view = sandboxes.viewUnder(policy);
    const given = call.arguments?.path;
    const start = host.directoryOf(call.agent.session);
    const path = canonical(resolve(start, typeof given === "string" ? given : ""));
    if (isHidden(view, path)) throw hiddenError(path);
    const hiddenInside = view.find((rule) => rule.access === HIDDEN && isInside(path, rule.path));
    const coversHiddenFiles = hiddenInside || isInside(path, "/proc");
    // Confining the trivial command `true` only tests whether this sandbox can hide files.
    if (coversHiddenFiles && !(await confinedWithHiding(["true"], readOnly(policy), call.signal))) {
      throw new Error(`cannot search "${path}": it holds hidden files. Name a narrower path.`);
    }
    return next();
  });

  /**
   * Run dsh's git in the sandbox, since any session may have written the repository's config and
   * attributes, which can name programs.
   */
  async function listChanges(spawn, spec) {
    const { GIT_OBJECT_DIRECTORY: objects, GIT_INDEX_FILE: index } = spec.env;
    // dsh points these variables at scratch folders of its own, and only those may be written. The
    // Windows sandbox takes just one writable directory, so there it gets the objects' parent.
    const root = objects && process.platform === "win32" ? dirname(objects) : undefined;
    const granted = root ? [root] : [objects, index && dirname(index)].filter(Boolean);
    const policy = {
      mode: root ? "workspace-write" : "read-only",
      workspaceRoot: root ?? spec.cwd,
      commandPaths: { granted },
    };
    // Git LFS would otherwise try to write a copy of each changed file into the repository.
    const lfs = objects ? ["-c", `lfs.storage=${join(objects, "lfs")}`] : [];
    const argv = await confined(spec.argv.toSpliced(1, 0, ...lfs), policy, spec.signal);
    return argv ? spawn({ ...spec, argv }) : NO_REPOSITORY;
  }

  /**
   * Return the spec with the environment that the program should have.
   *
   * A shell gets the PATH that dsh was started with. The program itself is looked up on dsh's own,
   * shorter PATH, which no session can write.
   */
  function withVariables(spec, isTerminal = false) {
    const session = sandboxes.currentCall()?.agent?.session;
    const confinement = sandboxes.confinementOf(session);
    // dsh's tool `run_code` runs a program that the model wrote, whose environment must stay empty.
    // Only that process has `stdio.control`.
    const isShell = spec.isOurs || (session && !spec.stdio?.control);
    // Windows may spell the variable `Path`.
    const pathName = Object.keys(process.env).find((each) => /^path$/i.test(each)) ?? "PATH";
    const env = {
      ...((isShell || isTerminal) && { [pathName]: host.sessionsPath }),
      ...(isShell && { ...host.projectVariables, ...withRemovals(confinement?.env) }),
      ...spec.env,
    };
    return { ...spec, env, argv: spec.argv.with(0, ownProgram(spec.argv[0]) ?? spec.argv[0]) };
  }

  wrap(ctx, "subprocess", "spawn", (spawn, given) => {
    const spec = withVariables(given);
    if (isListingChanges(spec) && !spec.isOurs) return pendingProcess(listChanges(spawn, spec));
    if (!isSearch(spec)) return spawn(spec);
    const policy = sandboxes.policyOf(sandboxes.currentCall()?.agent?.session);
    if (!policy) return spawn(spec);
    const confining = confinedWithHiding(spec.argv, readOnly(policy), spec.signal);
    return pendingProcess(confining.then((argv) => spawn({ ...spec, argv: argv ?? spec.argv })));
  });

  wrap(ctx, "subprocess", "spawnTerminal", (spawn, spec) => spawn(withVariables(spec, true)));
}
