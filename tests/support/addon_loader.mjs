// A dsh plugin that saves most of a second at each host's first session.
//
// To lock a session's log, dsh loads one small native addon from inside its executable. Its packer
// would first unpack and hash the 100 MB of packages around that file. This copies the file alone.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const ADDON = /^\/snapshot\/.*\/node-addon-system-[^/]*\/.*\/system\.node$/;

export function apply() {
  const { dlopen } = process;
  process.dlopen = (module, path, ...flags) => {
    if (!ADDON.test(path)) return dlopen.call(process, module, path, ...flags);
    const folder = mkdtempSync(join(process.env.DSH_HOME, "addon-"));
    const copy = join(folder, "system.node");
    writeFileSync(copy, readFileSync(path));
    try {
      return dlopen.call(process, module, copy, ...flags);
    } finally {
      rmSync(folder, { recursive: true });
    }
  };
}
