// Implements host/edits.py: refuses edits to files that another session owns.
// A shell command cannot be checked beforehand, so it is reported to Python once it has ended.

import { existsSync, realpathSync } from "node:fs";
import { SHELLS } from "./host.mjs";

const REPORT_WAIT_MS = 2000;
/** The most entries that are kept in `recent`, and in `unreported`. */
const REMEMBERED = 500;
const LONGEST_COMMAND = 8000;

const normalized = (path) =>
  (process.platform === "win32" ? path.replaceAll("\\", "/") : path).normalize("NFC");

/**
 * Turn Python's rules into a function that looks up a path.
 *
 * That function returns the path's `root`, its `name` relative to the root, all the `claims` of its
 * project, and the `claim` that owns it. A claim is the set of files that one domain owns. For a
 * path that is under no root, or under the `exempt` prefix, the function returns `{}`.
 */
export function compile({ roots, claims, exempt }) {
  const compiledRoots = roots.map((root) => {
    const fold = (text) => (root.ignoresCase ? text.toLowerCase() : text);
    const flags = root.ignoresCase ? "si" : "s";
    const projectClaims = claims[root.project].map((claim) => ({
      ...claim,
      patterns: claim.patterns.map(([source, owns]) => [new RegExp(source, flags), owns]),
    }));
    return { root, fold, projectClaims, prefix: fold(normalized(root.path)).replace(/\/?$/, "/") };
  });
  return (given) => {
    const path = normalized(given);
    const found = compiledRoots.find(({ fold, prefix }) => `${fold(path)}/`.startsWith(prefix));
    if (!found) return {};
    const name = path.slice(found.prefix.length);
    if (found.fold(`${name}/`).startsWith(exempt)) return {};
    // The first pattern that matches decides, by the boolean that is paired with it.
    const owns = ({ patterns }) => patterns.find(([regex]) => regex.test(name))?.[1];
    return {
      root: found.root,
      name,
      claims: found.projectClaims,
      claim: found.projectClaims.find(owns),
    };
  };
}

export function edits(host) {
  const { ctx } = host;
  let locate = () => ({});
  // The latest edits and commands of all sessions. Python needs them so as not to blame one
  // session's command for a change that the file's owner made at the same time.
  // An edit is `{ name, endedAt }`. A command is `{ lineage, beganAt }`, and gains `endedAt`.
  const recent = [];
  // The owned files that have been edited since the last report.
  const unreported = [];
  const remember = (entry) => {
    recent.push(entry);
    if (recent.length > REMEMBERED) recent.shift();
  };

  /** Refuse an edit unless the session, or one of its ancestors, owns the file or nobody does. */
  function guard(target, call, next) {
    const { claim, name } = locate(ctx.get("fs").processPath(target));
    if (claim && call?.agent && !host.lineage(call.agent.id).includes(claim.owner)) {
      throw new Error(`Not changed: ${name} ${claim.refusal}`);
    }
    if (claim) remember({ name, endedAt: Date.now() });
    if (claim && unreported.length < REMEMBERED) unreported.push(name);
    return next();
  }

  /** Tell Python of a finished command, if it ran in a project where another session owns files. */
  async function report(call, run) {
    const directory = host.directoryOf(call.agent.session);
    const { root, claims } = existsSync(directory) ? locate(realpathSync(directory)) : {};
    const othersOwnFiles = claims?.some(({ owner }) => !run.lineage.includes(owner));
    if (!othersOwnFiles) return;
    const endedBefore = (entry) => entry.endedAt !== undefined && entry.endedAt < run.beganAt;
    const meanwhile = recent.filter((entry) => entry !== run && !endedBefore(entry));
    const reported = host.request("shell", {
      ...run,
      root,
      command: String(call.arguments?.command).slice(0, LONGEST_COMMAND),
      edited: meanwhile.flatMap(({ name }) => name ?? []),
      written: unreported.splice(0),
      alongside: meanwhile.flatMap(({ lineage }) => lineage ?? []),
    });
    // Waiting a moment lets any notice from Python reach the session's very next step.
    const late = new Promise((resolve) => setTimeout(resolve, REPORT_WAIT_MS).unref());
    await Promise.race([reported.catch(() => {}), late]);
  }

  async function watchShell(call, next) {
    if (!SHELLS.includes(call.name) || !call.agent) return next();
    const run = { lineage: host.lineage(call.agent.id), beganAt: Date.now() };
    remember(run);
    try {
      return await next();
    } finally {
      run.endedAt = Date.now();
      await host.guarded("edits", report)(call, run);
    }
  }

  // dsh runs these two hooks before a file tool writes or edits, and an error stops the tool.
  ctx.on("fs/write-intent", guard, { prepend: true });
  ctx.on("fs/edit-intent", guard, { prepend: true });
  ctx.on("tools/execute", watchShell, { prepend: true });

  return {
    apply({ rules }) {
      locate = compile(rules);
    },
  };
}
