// Implements host/plugins.py: loads and unloads other plugins while dsh runs.
// dsh's loader makes an entry for each patch row. An entry's fiber is its running plugin.

import { isDeepStrictEqual } from "node:util";
import { refusal } from "./host.mjs";

// This is the state of a fiber whose plugin has started.
const ACTIVE = 2;
const TIMEOUT_MS = 20_000;

/** Wait for a promise, and reject if it takes too long. */
function inTime(work) {
  const { promise, reject } = Promise.withResolvers();
  const late = () => reject(new Error(`it did not finish in ${TIMEOUT_MS / 1000} s`));
  const timer = setTimeout(late, TIMEOUT_MS);
  return Promise.race([work, promise]).finally(() => clearTimeout(timer));
}

export function plugins(host) {
  const { need } = host;
  /** The rows that are loaded, by the id that Python gave them. */
  const running = new Map();

  /**
   * Return the rows with ids derived from `id`, since their own could clash with other plugins'.
   */
  const named = (rows, id) =>
    rows.map((row, index) => {
      const own = { ...structuredClone(row), id: index ? `${id}~${index}` : id };
      const isGroup = row.group && Array.isArray(row.config);
      return isGroup ? { ...own, config: named(row.config, `${own.id}~in`) } : own;
    });

  const entriesOf = (entryId) =>
    [...need("loader").entries()].filter(({ id }) => id.split("~")[0] === entryId);

  async function unload({ entryId }) {
    const rows = running.get(entryId);
    if (!running.delete(entryId)) return;
    const fibers = entriesOf(entryId).map((entry) => entry.fiber);
    const settled = (work) => inTime(Promise.allSettled(work)).catch(() => {});
    const ended = () => fibers.map((fiber) => fiber?.await());
    const removed = named(rows, entryId).map(async ({ id }) => need("loader").remove(id));
    // The loader's `remove` returns before the plugin has released its tools' names.
    await settled([...removed, ...ended()]);
    await settled(ended());
  }

  /** Start the rows. The loader's `create` succeeds even if a plugin fails, so check the fibers. */
  async function start(entryId, rows) {
    running.set(entryId, rows);
    for (const row of named(rows, entryId)) await need("loader").create(row);
    const enabled = () => entriesOf(entryId).filter((entry) => !entry.disabled);
    // A row can wait for a service of any other, so wait as many times as there are rows.
    for (const _ of enabled()) await Promise.all(enabled().map(({ fiber }) => fiber?.await()));
    const idle = enabled().find(({ fiber }) => fiber?.state !== ACTIVE);
    if (!idle) return;
    const name = idle.options.name.split("/").at(-1);
    throw new Error(`${name} is no plugin, or needs a service that dsh lacks`);
  }

  async function load({ entryId, rows }) {
    const loader = need("loader");
    const before = running.get(entryId);
    if (isDeepStrictEqual(before, rows)) return;
    const failed = (error) =>
      refusal("load-failed", `The plugin did not load: ${error?.message ?? error}`);
    // Importing first spares the working version a restart when the new one cannot be parsed.
    const imports = rows.filter((row) => !row.disabled).map(async (row) => loader.import(row.name));
    await inTime(Promise.all(imports)).catch((error) => Promise.reject(failed(error)));
    await unload({ entryId });
    try {
      await inTime(start(entryId, rows));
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
