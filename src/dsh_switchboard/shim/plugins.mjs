// Implements host/plugins.py: loads and unloads other plugins while dsh runs.
//
// A row is the configuration of one plugin: its module's `name`, an `id` and a `config`. A group is
// a row whose `config` lists further rows. dsh's loader makes an entry for each row, and an entry's
// fiber is its running plugin. `fiber.await()` waits until the plugin has started or stopped.

import { isDeepStrictEqual } from "node:util";
import { refusal } from "./host.mjs";

// This is the state of a fiber whose plugin has started.
const ACTIVE = 2;
const TIMEOUT_MS = 20_000;

/** Wait for a promise, and reject if it takes too long. */
function withTimeout(work) {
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
   * For the id `x` they are `x`, `x~1` and so on. Inside a group `x~1` they are `x~1~in`,
   * `x~1~in~1` and so on.
   */
  const withOurIds = (rows, id) =>
    rows.map((row, index) => {
      const own = { ...structuredClone(row), id: index ? `${id}~${index}` : id };
      const isGroup = row.group && Array.isArray(row.config);
      return isGroup ? { ...own, config: withOurIds(row.config, `${own.id}~in`) } : own;
    });

  const entriesOf = (entryId) =>
    [...need("loader").entries()].filter(({ id }) => id.split("~")[0] === entryId);

  async function unload({ entryId }) {
    const rows = running.get(entryId);
    if (!running.delete(entryId)) return;
    const fibers = entriesOf(entryId).map((entry) => entry.fiber);
    const settled = (work) => withTimeout(Promise.allSettled(work)).catch(() => {});
    const ended = () => fibers.map((fiber) => fiber?.await());
    const removed = withOurIds(rows, entryId).map(async ({ id }) => need("loader").remove(id));
    // The loader's `remove` returns before the plugin has released its tools' names. So the fibers
    // are awaited during the removal, and once more after it.
    await settled([...removed, ...ended()]);
    await settled(ended());
  }

  /** Start the rows. The loader's `create` succeeds even if a plugin fails, so check the fibers. */
  async function start(entryId, rows) {
    running.set(entryId, rows);
    for (const row of withOurIds(rows, entryId)) await need("loader").create(row);
    const enabled = () => entriesOf(entryId).filter((entry) => !entry.disabled);
    // A plugin may start only once another has started and provides its service. Such a chain is no
    // longer than the number of rows, so wait that many times.
    for (const _ of enabled()) await Promise.all(enabled().map(({ fiber }) => fiber?.await()));
    const notStarted = enabled().find(({ fiber }) => fiber?.state !== ACTIVE);
    if (!notStarted) return;
    const name = notStarted.options.name.split("/").at(-1);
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
    await withTimeout(Promise.all(imports)).catch((error) => Promise.reject(failed(error)));
    await unload({ entryId });
    try {
      await withTimeout(start(entryId, rows));
    } catch (error) {
      await unload({ entryId });
      if (before) await withTimeout(start(entryId, before));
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
    // A dynamic plugin is one that a model has started through dsh's own tools.
    dynamic: () =>
      need("dynamicCordisRunner")
        .inventory()
        .filter((row) => row.activeRun)
        .map(({ pluginId, agentId }) => ({ pluginId, agentId })),
    stopDynamic: ({ plugin }) =>
      need("dynamicCordisRunner").stopFromPanel(host.agent(plugin.agentId), plugin.pluginId),
  };
}
