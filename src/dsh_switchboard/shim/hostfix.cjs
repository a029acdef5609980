// The runtime wheel holds the directory picker, but not where the Web UI looks for it, so the page
// shows only "Failed to load plugins". This hook acts only when that one import fails.
const { registerHooks } = require("node:module");

const PICKER = "@deepseek-ai/dsh-host-directory-picker";

registerHooks({
  resolve(specifier, context, nextResolve) {
    try {
      return nextResolve(specifier, context);
    } catch (error) {
      if (specifier !== PICKER) throw error;
      const parentURL = context.parentURL.replace(
        /dsh-web-app\/node_modules\/.*/,
        "dsh-host-directory-picker-browse/package.json",
      );
      return nextResolve(specifier, { ...context, parentURL });
    }
  },
});
