// The `plugins` facet.

import { refusal } from "./host.mjs";

const ACTIVE = 2;
const PATIENCE_MS = 20_000;

function inTime(work) {
  const { promise, reject } = Promise.withResolvers();
  const late = () => reject(new Error(`it did not finish in ${PATIENCE_MS / 1000} s`));
  const timer = setTimeout(late, PATIENCE_MS);
  return Promise.race([work, promise]).finally(() => clearTimeout(timer));
}

export function plugins(host) {
  const { need } = host;
  const running = new Map();

  async function unload({ entryId }) {
    if (!running.delete(entryId)) return;
    const { fiber } = need("loader").resolve(entryId);
    // `remove` returns before the plugin has let go of its tools' names.
    await inTime(Promise.all([need("loader").remove(entryId), fiber?.await()])).catch(() => {});
    await inTime(fiber?.await()).catch(() => {});
  }

  /** `create` succeeds even when the plugin does not, so only the fiber tells. */
  async function start(entryId, url) {
    running.set(entryId, url);
    await need("loader").create({ id: entryId, name: url, config: {} });
    const { fiber } = need("loader").resolve(entryId);
    await fiber?.await();
    if (fiber?.state !== ACTIVE)
      throw new Error("it is no plugin, or needs a service that dsh lacks");
  }

  async function load({ entryId, url }) {
    const [loader, before] = [need("loader"), running.get(entryId)];
    if (before === url) return;
    const failed = (error) =>
      refusal("load-failed", `The plugin did not load: ${error?.message ?? error}`);
    // Importing first spares the working version a restart when the new one cannot be parsed.
    await inTime(loader.import(url)).catch((error) => Promise.reject(failed(error)));
    await unload({ entryId });
    try {
      await inTime(start(entryId, url));
    } catch (error) {
      await unload({ entryId });
      if (before) await inTime(start(entryId, before));
      throw failed(error);
    }
  }

  return {
    load,
    unload,
    entries: () =>
      [...need("loader").entries()].map(({ id, options, disabled }) => ({
        id,
        name: options?.name,
        disabled: disabled === true,
      })),
    dynamic: () =>
      need("dynamicCordisRunner")
        .inventory()
        .filter((row) => row.activeRun)
        .map(({ pluginId, agentId }) => ({ pluginId, agentId })),
    stopDynamic: ({ plugin }) =>
      need("dynamicCordisRunner").stopFromPanel(host.agent(plugin.agentId), plugin.pluginId),
  };
}
