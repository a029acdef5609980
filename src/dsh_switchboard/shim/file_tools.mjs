// Applies a session's view (see views.mjs) to dsh's file service, which serves the file tools and
// also reads a project's instructions and skills. That service runs inside dsh, where the shell's
// sandbox does not reach.
//
// The service takes each file as a `target`, whose `targetKey` is the real path that gets opened,
// and whose `displayPath` is the path that messages show.

import { constants, existsSync } from "node:fs";
import { mkdir, open, readlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { accessAt, canonical, HIDDEN, ruleAt, WRITE } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

/** Linux's flag for opening a directory without the right to list it. Node has no name for it. */
const O_PATH = 0o10000000;

const READERS = ["readText", "readBytes", "readByteRange"];

/** A process's folder in /proc holds its environment, and so the providers' API keys. */
const PROCESS_ENTRY = /^\/proc\/\d+(\/|$)/;

export const isHidden = (view, path) => PROCESS_ENTRY.test(path) || accessAt(view, path) === HIDDEN;

/**
 * Make the error for a hidden path. Its code makes dsh treat instructions or skills there as
 * absent.
 */
export const hiddenError = (path) =>
  Object.assign(new Error(`cannot access "${path}": it is hidden from this session's sandbox`), {
    code: "FS_NOT_FOUND",
  });

/**
 * Return whether a path is in one of dsh's own temp folders. dsh keeps start-up scripts and launch
 * requests there, and acts on them outside the sandbox.
 */
const isDshScratch = (path) => /^dsh-[a-z-]+-\w{6}[\\/]/.test(relative(canonical(tmpdir()), path));

/** Return whether a path is inside dsh's own executable, where a file has no real descriptor. */
const isPackaged = (path) =>
  path.startsWith("/snapshot/") || (process.versions.electron && path.includes(".asar/"));

/**
 * Open a canonical directory one step at a time, following no link, and return a path that leads to
 * it through its descriptor. A background job then cannot redirect a write by swapping in a link.
 *
 * Each handle is added to `opened`, for the caller to close. `creates` allows missing directories
 * to be made.
 */
async function openDirectory(path, opened, creates) {
  let descriptorPath = "/";
  for (const name of path.split("/").filter(Boolean)) {
    const next = join(descriptorPath, name);
    if (!existsSync(next)) {
      if (!creates) throw new Error(`cannot edit a file in "${path}": there is no such directory`);
      await mkdir(next, { recursive: true });
    }
    opened.push(await open(next, O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW));
    descriptorPath = `/proc/self/fd/${opened.at(-1).fd}`;
  }
  return descriptorPath;
}

export function guardFileTools(host, sandboxes) {
  const { ctx } = host;

  /**
   * Return the view of the session that is acting, or undefined if it is the person in the Web UI.
   */
  function currentView() {
    // Outside a tool call, as when dsh reads instructions, the initiator is the agent in its turn.
    const agent = sandboxes.currentCall()?.agent ?? ctx.agents.currentInitiator?.();
    const policy = sandboxes.policyOf(agent?.session);
    return policy && sandboxes.viewUnder(policy);
  }

  /**
   * Check a file that is about to be read. Return the `target` to read, and `release` to close it.
   *
   * A background job could put a link in the file's place after the check. So on Linux the file is
   * opened first, and is then checked and read through its descriptor.
   */
  async function openChecked(target) {
    const view = currentView();
    if (view && isHidden(view, target.targetKey)) throw hiddenError(target.displayPath);
    if (!view || process.platform !== "linux" || isPackaged(target.targetKey)) {
      return { target, release() {} };
    }
    const file = await open(target.targetKey, constants.O_RDONLY | constants.O_NONBLOCK);
    const targetKey = `/proc/self/fd/${file.fd}`;
    // Linux adds " (deleted)" to the path of an open file that has since been removed.
    const openedPath = (await readlink(targetKey)).replace(/ \(deleted\)$/, "");
    if (isHidden(view, openedPath)) {
      await file.close();
      throw hiddenError(target.displayPath);
    }
    return { target: { ...target, targetKey }, release: () => file.close() };
  }

  wrap(ctx, "fs", "resolve", async (resolve, ...args) => {
    const target = await resolve(...args);
    // Only a tool call is refused. dsh itself must still resolve the parent's workspace, which is
    // hidden from a member but is where dsh sends it if its copy disappears.
    const view = sandboxes.currentCall() && currentView();
    if (view && isHidden(view, target.targetKey)) throw hiddenError(target.displayPath);
    return target;
  });

  for (const method of READERS) {
    wrap(ctx, "fs", method, async (read, given, ...rest) => {
      const { target, release } = await openChecked(given);
      try {
        return await read(target, ...rest);
      } finally {
        await release();
      }
    });
  }

  // The original is an async function that returns a stream of text, so this has the same shape.
  wrap(ctx, "fs", "streamText", async (stream, given, ...rest) =>
    (async function* () {
      const { target, release } = await openChecked(given);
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

  // Every write and edit passes through here, with its policy, which the person may have widened
  // for this one call.
  wrap(ctx, "fs", "checkedTarget", async function (check, target, policy) {
    if (policy?.mode !== "workspace-write") return check(target, policy);
    // Checking under a read-only policy raises dsh's own refusal, which tells the model how to ask
    // the person for wider access.
    const refuse = () => check(target, { ...policy, mode: "read-only" });
    // The path is resolved again, since a link in it may have changed since `target` was made.
    const fresh = await this.resolve(target.displayPath);
    const path = fresh.targetKey;
    const rule = ruleAt(sandboxes.viewUnder(policy, path), path);
    // A path that no rule covers may be written only if it is in the temp directory.
    const onlyTemp = { ...policy, workspaceRoot: tmpdir() };
    const mayWrite = rule
      ? rule.access === WRITE
      : !isDshScratch(path) && (await check(target, onlyTemp)).targetKey === path;
    if (!mayWrite) return refuse();
    // On Linux the wrapper below adds `opened` and `creates`, to write through a descriptor.
    if (!policy.opened) return fresh;
    const directory = await openDirectory(dirname(path), policy.opened, policy.creates);
    return { ...fresh, targetKey: join(directory, basename(path)) };
  });

  for (const method of ["writeText", "editText"]) {
    wrap(ctx, "fs", method, async function (write, target, change, expected, signal, policy) {
      if (policy?.mode !== "workspace-write" || process.platform !== "linux") {
        return write(target, change, expected, signal, policy);
      }
      // `checkedTarget`, above, passes these two fields to `openDirectory`, which fills `opened`.
      const extended = { ...policy, opened: [], creates: method === "writeText" };
      try {
        // dsh locks a file by its path, and a descriptor's path differs from call to call. So the
        // real path is locked here, to keep two writes to one file apart.
        return await this.withLock(`file ${target.targetKey}`, () =>
          write(target, change, expected, signal, extended),
        );
      } finally {
        await Promise.all(extended.opened.map((handle) => handle.close()));
      }
    });
  }
}
