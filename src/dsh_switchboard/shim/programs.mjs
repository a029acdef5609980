// Watches the programs that dsh starts. Two of them would work on a session's files from outside
// the sandbox, and are put inside it: the search tools' ripgrep, and the git that lists changed files.

import { accessSync, constants } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { hiddenError, isHidden } from "./file_tools.mjs";
import { runnerOf } from "./runners.mjs";
import { canonical, HIDDEN, isInside } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

/** A program's full path, if dsh's own PATH has it. */
export function ownProgram(name) {
  if (name !== basename(name) || process.platform === "win32") return name;
  for (const directory of (process.env.PATH ?? "").split(delimiter).filter(isAbsolute)) {
    try {
      accessSync(join(directory, name), constants.X_OK);
      return join(directory, name);
    } catch {}
  }
}

/** dsh removes a variable whose value is undefined, and JSON can only say null. */
export const variables = (env) =>
  Object.fromEntries(Object.entries(env ?? {}).map(([name, value]) => [name, value ?? undefined]));

const isSearch = ({ argv }) => /(^|-)rg(\.exe)?$/.test(basename(argv[0]));

/** dsh's list of changed files declares in this way that its git leaves the repository alone. */
const isListingChanges = ({ argv, env, stdio }) =>
  /^git(\.exe)?$/i.test(basename(argv[0])) &&
  env?.GIT_OPTIONAL_LOCKS === "0" &&
  typeof stdio.stdout === "object";

/** Given this answer, dsh lists only what the file tools changed. */
const NO_REPOSITORY = {
  done: { exitCode: 128, signal: null },
  collected: { stderr: { readFrom: () => ({ text: "not a git repository" }) } },
};

/** Stands in for a process whose command line is not known yet. Its callers use only this much. */
function later(starting) {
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

  /** The command line in the sandbox, or undefined where there is none. */
  async function confined(argv, policy, signal) {
    try {
      return (await ctx.get("sandbox")?.confine(argv, policy, signal))?.argv;
    } catch (error) {
      if (error.code !== "SANDBOX_UNAVAILABLE") throw error;
    }
  }

  /** The same, but only in a sandbox that can hide files. */
  async function hiding(argv, policy, signal) {
    const result = await confined(argv, policy, signal);
    return result && runnerOf(result) !== "other" ? result : undefined;
  }

  const reading = (policy) => ({ ...policy, mode: "read-only" });

  // ripgrep's own errors do not reach the model, so a search that cannot be made is refused here.
  ctx.on("tools/execute", async (call, next) => {
    const policy = ["grep", "glob"].includes(call.name) && sandboxes.policyOf(call.agent?.session);
    if (!policy) return next();
    const view = sandboxes.viewUnder(policy);
    const given = call.arguments?.path;
    const start = host.directoryOf(call.agent.session);
    const path = canonical(resolve(start, typeof given === "string" ? given : ""));
    if (isHidden(view, path)) throw hiddenError(path);
    const below = view.find((rule) => rule.access === HIDDEN && isInside(path, rule.path));
    const leaks = below || isInside(path, "/proc");
    if (leaks && !(await hiding(["true"], reading(policy), call.signal))) {
      throw new Error(`cannot search "${path}": it holds hidden files. Name a narrower path.`);
    }
    return next();
  });

  /** A repository's config and attributes name programs, and any session may have written them. */
  async function listChanges(spawn, spec) {
    const { GIT_OBJECT_DIRECTORY: objects, GIT_INDEX_FILE: index } = spec.env;
    // Only dsh's scratch folders are writable. The Windows sandbox takes just one directory.
    const root = objects && process.platform === "win32" ? dirname(objects) : undefined;
    const granted = root ? [root] : [objects, index && dirname(index)].filter(Boolean);
    const policy = {
      mode: root ? "workspace-write" : "read-only",
      workspaceRoot: root ?? spec.cwd,
      reach: { granted },
    };
    // Git LFS would keep its copy of each changed file in the repository.
    const lfs = objects ? ["-c", `lfs.storage=${join(objects, "lfs")}`] : [];
    const argv = await confined(spec.argv.toSpliced(1, 0, ...lfs), policy, spec.signal);
    return argv ? spawn({ ...spec, argv }) : NO_REPOSITORY;
  }

  /** A shell gets the PATH that dsh was started with, but is itself looked for on dsh's own. */
  function withVariables(spec, isTerminal = false) {
    const session = sandboxes.currentCall()?.agent?.session;
    const own = sandboxes.confinementOf(session);
    // `run_code` starts its process with an empty environment, by removing each variable of ours.
    const isShell = spec.isOurs || (session && !spec.stdio?.control);
    const name = Object.keys(process.env).find((each) => /^path$/i.test(each)) ?? "PATH";
    const env = {
      ...((isShell || isTerminal) && { [name]: host.sessionsPath }),
      ...(isShell && { ...host.projectVariables, ...variables(own?.env) }),
      ...spec.env,
    };
    return { ...spec, env, argv: spec.argv.with(0, ownProgram(spec.argv[0]) ?? spec.argv[0]) };
  }

  wrap(ctx, "subprocess", "spawn", (spawn, given) => {
    const spec = withVariables(given);
    if (isListingChanges(spec) && !spec.isOurs) return later(listChanges(spawn, spec));
    const policy = isSearch(spec) && sandboxes.policyOf(sandboxes.currentCall()?.agent?.session);
    if (!policy) return spawn(spec);
    const confining = hiding(spec.argv, reading(policy), spec.signal);
    return later(confining.then((argv) => spawn({ ...spec, argv: argv ?? spec.argv })));
  });

  wrap(ctx, "subprocess", "spawnTerminal", (spawn, spec) => spawn(withVariables(spec, true)));
}
