// A second, small plugin for the dsh that a run starts for itself: see admin/runs/own_dsh.py.
// It ties that dsh's life to the `run` process, and shortens its start.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const ADDON = /^\/snapshot\/.*\/node-addon-system-[^/]*\/.*\/system\.node$/;

/**
 * Save most of a second at the first session.
 *
 * To lock a session's log, dsh loads one small native addon from inside its executable. Its packer
 * would first unpack and hash the 100 MB of packages around that file. This copies the file alone.
 */
function loadAddonAlone() {
  const { dlopen } = process;
  process.dlopen = (module, path, ...flags) => {
    if (!ADDON.test(path)) return dlopen.call(process, module, path, ...flags);
    const folder = mkdtempSync(join(process.env.DSH_HOME, "addon-"));
    const copy = join(folder, "system.node");
    writeFileSync(copy, readFileSync(path));
    try {
      return dlopen.call(process, module, copy, ...flags);
    } catch {
      // The home may be on a disk that allows no programs, unlike the packer's own folder.
      return dlopen.call(process, module, path, ...flags);
    } finally {
      rmSync(folder, { recursive: true });
    }
  };
}

/** Exit in good order when standard input closes, as it does however the `run` process ends. */
function followLifeline() {
  // Ctrl-C reaches every process in the terminal, and only the `run` process is to act on it.
  process.removeAllListeners("SIGINT").on("SIGINT", () => {});
  // Nobody reads the output once that process has been killed.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  // Emitting the event runs dsh's own handler on Windows too, where the signal would only kill.
  process.stdin.on("close", () => process.emit("SIGTERM")).resume();
}

export function apply(_ctx, { hasLifeline, privateVariables } = {}) {
  loadAddonAlone();
  if (hasLifeline) followLifeline();
  // dsh reads keys from a record of its environment at launch, and commands inherit the live one.
  for (const name of privateVariables ?? []) delete process.env[name];
}
