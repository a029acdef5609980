// Works around two faults in the Python wheel that dsh comes in. core/launcher.py has dsh load it.
//
// The wheel holds the directory picker, but not where the Web UI looks for it, so the page shows
// only "Failed to load plugins". This hook acts only when that one import fails.
const { registerHooks } = require("node:module");

const PICKER = "@deepseek-ai/dsh-host-directory-picker";

registerHooks({
  resolve(specifier, context, nextResolve) {
    try {
      return nextResolve(specifier, context);
    } catch (error) {
      if (specifier !== PICKER) throw error;
      // Look again, starting from another package in the wheel, from which the picker is found.
      const parentURL = context.parentURL.replace(
        /dsh-web-app\/node_modules\/.*/,
        "dsh-host-directory-picker-browse/package.json",
      );
      return nextResolve(specifier, { ...context, parentURL });
    }
  },
});

// On Windows the wheel looks for its native modules on the current drive, but unpacks only those
// that it finds on C:. Started from another drive, it could not write a session's log.
if (process.platform === "win32" && process.pkg) {
  const { dlopen } = process;
  // This matches the drive in `D:\snapshot\node\...`, a path inside the packed executable.
  const packed = /^(\\\\\?\\)?[A-Z]:(?=\\snapshot\\node\\)/i;
  process.dlopen = (module, path, ...flags) =>
    dlopen.call(process, module, path.replace(packed, "$1C:"), ...flags);
}
