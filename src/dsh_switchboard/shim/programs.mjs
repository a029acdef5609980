// Watches the programs that dsh starts for a session, and puts its searches in the sandbox.

import { accessSync, constants } from "node:fs";
import { basename, delimiter, isAbsolute, join, resolve } from "node:path";
import { hiddenError, isHidden } from "./file_tools.mjs";
import { runnerOf } from "./runners.mjs";
import { canonical, HIDDEN, isInside } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

/** A program's full path, as dsh's own PATH has it. */
export function ownProgram(name) {
  if (name !== basename(name) || process.platform === "win32") return name;
  for (const directory of (process.env.PATH ?? "").split(delimiter).filter(isAbsolute)) {
    try {
      accessSync(join(directory, name), constants.X_OK);
      return join(directory, name);
    } catch {}
  }
  throw new Error(`${name} is not installed.`);
}

/** dsh removes a variable whose value is undefined, and JSON can only say null. */
export const variables = (env) =>
  Object.fromEntries(Object.entries(env ?? {}).map(([name, value]) => [name, value ?? undefined]));

const isSearch = ({ argv }) => /(^|-)rg(\.exe)?$/.test(basename(argv[0]));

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

  /** The command line in a read-only sandbox, or undefined where no sandbox can hide anything. */
  async function hiding(argv, policy, signal) {
    try {
      const confined = await ctx.get("sandbox")?.confine(argv, policy, signal);
      return confined && runnerOf(confined.argv) !== "other" ? confined.argv : undefined;
    } catch (error) {
      if (error.code !== "SANDBOX_UNAVAILABLE") throw error;
    }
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

  function withVariables(spec) {
    const own = sandboxes.confinementOf(sandboxes.currentCall()?.agent?.session);
    return { ...spec, env: { ...variables(own?.env), ...spec.env } };
  }

  wrap(ctx, "subprocess", "spawn", (spawn, spec) => {
    const policy = isSearch(spec) && sandboxes.policyOf(sandboxes.currentCall()?.agent?.session);
    if (!policy) return spawn(withVariables(spec));
    const confining = hiding(spec.argv, reading(policy), spec.signal);
    return later(confining.then((argv) => spawn({ ...spec, argv: argv ?? spec.argv })));
  });

  wrap(ctx, "subprocess", "spawnTerminal", (spawn, spec) => spawn(withVariables(spec)));
}
