// The `edits` facet: refuses edits to files that others own, and reports shell commands near them.

import { existsSync, realpathSync } from "node:fs";
import { SHELLS } from "./host.mjs";

const PATIENCE_MS = 2000;
const REMEMBERED = 500;
const LONGEST_COMMAND = 8000;

const plain = (path) =>
  (process.platform === "win32" ? path.replaceAll("\\", "/") : path).normalize("NFC");

/** Python's rules, as a function from a path to its root, its name there and its claim. */
export function compile({ roots, claims, exempt }) {
  const places = roots.map((root) => {
    const fold = (text) => (root.ignoresCase ? text.toLowerCase() : text);
    const flags = root.ignoresCase ? "si" : "s";
    const own = claims[root.project].map((claim) => ({
      ...claim,
      patterns: claim.patterns.map(([source, owns]) => [new RegExp(source, flags), owns]),
    }));
    return { root, fold, own, start: fold(plain(root.path)).replace(/\/?$/, "/") };
  });
  return (given) => {
    const path = plain(given);
    const place = places.find(({ fold, start }) => `${fold(path)}/`.startsWith(start));
    const name = place && path.slice(place.start.length);
    if (!place || place.fold(`${name}/`).startsWith(exempt)) return {};
    const owns = ({ patterns }) => patterns.find(([regex]) => regex.test(name))?.[1];
    return { root: place.root, name, claims: place.own, claim: place.own.find(owns) };
  };
}

export function edits(host) {
  const { ctx } = host;
  let locate = () => ({});
  // The latest edits and commands, so that a stranger's command is not blamed for the owner's.
  const recent = [];
  const unreported = [];
  const remember = (entry) => {
    recent.push(entry);
    if (recent.length > REMEMBERED) recent.shift();
  };

  function guard(target, exec, next) {
    const { claim, name } = locate(ctx.get("fs").processPath(target));
    if (claim && exec?.agent && !host.lineage(exec.agent.id).includes(claim.owner)) {
      throw new Error(`Not changed: ${name} ${claim.refusal}`);
    }
    if (claim) remember({ name, endedAt: Date.now() });
    if (claim && unreported.length < REMEMBERED) unreported.push(name);
    return next();
  }

  async function report(exec, run) {
    const directory = host.directoryOf(exec.agent.session);
    const { root, claims } = existsSync(directory) ? locate(realpathSync(directory)) : {};
    if (!claims?.some(({ owner }) => !run.lineage.includes(owner))) return;
    const meanwhile = recent.filter((each) => each !== run && !(each.endedAt < run.beganAt));
    const reported = host.request("shell", {
      ...run,
      root,
      command: String(exec.arguments?.command).slice(0, LONGEST_COMMAND),
      edited: meanwhile.flatMap(({ name }) => name ?? []),
      written: unreported.splice(0),
      alongside: meanwhile.flatMap(({ lineage }) => lineage ?? []),
    });
    // A short wait lets the notice reach the session's very next step.
    const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS).unref());
    await Promise.race([reported.catch(() => {}), late]);
  }

  async function watchShell(exec, next) {
    if (!SHELLS.includes(exec.name) || !exec.agent) return next();
    const run = { lineage: host.lineage(exec.agent.id), beganAt: Date.now() };
    remember(run);
    try {
      return await next();
    } finally {
      run.endedAt = Date.now();
      await host.guarded("edits", report)(exec, run);
    }
  }

  ctx.on("fs/write-intent", guard, { prepend: true });
  ctx.on("fs/edit-intent", guard, { prepend: true });
  ctx.on("tools/execute", watchShell, { prepend: true });

  return {
    apply({ rules }) {
      locate = compile(rules);
    },
  };
}
