// Applies a session's view to dsh's file service, which serves the file tools and also reads a
// project's instructions and skills. It runs inside dsh, where the shell's sandbox does not reach.

import { constants } from "node:fs";
import { open, readlink } from "node:fs/promises";
import { accessAt, HIDDEN, ruleAt, WRITE } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

const READERS = ["readText", "readBytes", "readByteRange"];

/** A process's entry there holds its environment, and so the providers' keys. */
const PROCESS_ENTRY = /^\/proc\/\d+(\/|$)/;

export const isHidden = (view, path) => PROCESS_ENTRY.test(path) || accessAt(view, path) === HIDDEN;

/** dsh takes this code to mean that a file of instructions, or a folder of skills, is absent. */
export const hiddenError = (path) =>
  Object.assign(new Error(`cannot access "${path}": it is hidden from this session's sandbox`), {
    code: "FS_NOT_FOUND",
  });

export function guardFileTools(host, sandboxes) {
  const { ctx } = host;

  /** The view of the session that is acting. There is none when the person acts, in the Web UI. */
  function currentView() {
    const agent = sandboxes.currentCall()?.agent ?? ctx.agents.currentInitiator?.();
    const policy = sandboxes.policyOf(agent?.session);
    return policy && sandboxes.viewUnder(policy);
  }

  /**
   * Check a file that is about to be read, and return the target to read and a way to let it go.
   *
   * A background job could put a link in the file's place after the check. So on Linux the file is
   * opened first, and is then checked and read through its descriptor.
   */
  async function hold(target) {
    const view = currentView();
    if (view && isHidden(view, target.targetKey)) throw hiddenError(target.displayPath);
    if (!view || process.platform !== "linux") return { target, release() {} };
    const file = await open(target.targetKey, constants.O_RDONLY | constants.O_NONBLOCK);
    const targetKey = `/proc/self/fd/${file.fd}`;
    if (isHidden(view, (await readlink(targetKey)).replace(/ \(deleted\)$/, ""))) {
      await file.close();
      throw hiddenError(target.displayPath);
    }
    return { target: { ...target, targetKey }, release: () => file.close() };
  }

  wrap(ctx, "fs", "resolve", async (resolve, ...args) => {
    const target = await resolve(...args);
    // Outside a tool, dsh must still find the directory that a session without a copy falls back to.
    const view = sandboxes.currentCall() && currentView();
    if (view && isHidden(view, target.targetKey)) throw hiddenError(target.displayPath);
    return target;
  });

  for (const method of READERS) {
    wrap(ctx, "fs", method, async (read, given, ...rest) => {
      const { target, release } = await hold(given);
      try {
        return await read(target, ...rest);
      } finally {
        await release();
      }
    });
  }

  wrap(ctx, "fs", "streamText", async (stream, given, ...rest) =>
    (async function* () {
      const { target, release } = await hold(given);
      try {
        yield* await stream(target, ...rest);
      } finally {
        await release();
      }
    })(),
  );

  wrap(ctx, "fs", "listDir", async (list, target, ...rest) => {
    const view = currentView();
    if (view && isHidden(view, target.targetKey)) throw hiddenError(target.displayPath);
    const entries = await list(target, ...rest);
    return view ? entries.filter((entry) => !isHidden(view, entry.target.targetKey)) : entries;
  });

  // Each write and edit passes here, with the policy that the person may have widened for it.
  wrap(ctx, "fs", "checkedTarget", async function (check, target, policy) {
    if (policy?.mode !== "workspace-write") return check(target, policy);
    const fresh = await this.resolve(target.displayPath);
    const rule = ruleAt(sandboxes.viewUnder(policy), fresh.targetKey);
    if (rule?.access === WRITE) return fresh;
    // dsh's own refusal tells the model how to ask the person for wider access.
    if (rule) return check(target, { ...policy, mode: "read-only" });
    const checked = await check(target, policy);
    return checked.targetKey === fresh.targetKey ? fresh : check(target, { mode: "read-only" });
  });
}
