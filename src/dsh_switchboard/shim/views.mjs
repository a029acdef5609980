// A view says what a sandboxed session or command may do at each path. It is a list of rules, each
// `{ path, access }`, and the rule with the longest path decides. The shell's sandbox and the file
// tools apply the same view, so they cannot disagree.

import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";

export const [HIDDEN, READ, WRITE] = ["hidden", "read", "write"];

/** The usual file systems of macOS and Windows ignore letter case. */
const fold = (path) => (process.platform === "linux" ? path : path.normalize("NFC").toLowerCase());

export const isInside = (root, path) =>
  `${fold(path)}${sep}`.startsWith(root.endsWith(sep) ? fold(root) : `${fold(root)}${sep}`);

/** The path with its links resolved, as far as it exists. */
export function canonical(path) {
  try {
    return realpathSync.native(path);
  } catch {
    const parent = dirname(path);
    return parent === path ? path : join(canonical(parent), basename(path));
  }
}

/** The rule that decides at a canonical path, if there is one. Of two equals, the later decides. */
export const ruleAt = (view, path) =>
  view
    .filter((rule) => isInside(rule.path, path))
    .reduce((best, rule) => (best?.path.length > rule.path.length ? best : rule), undefined);

export const accessAt = (view, path) => ruleAt(view, path)?.access ?? READ;

/**
 * Build a view.
 *
 * `protections` hold for every session, and are described in core/protections.py. `workspace` is
 * the directory that dsh lets a session write, and `granted` are those that Switchboard gave it.
 * `hidden`, `readable` and `cwd` are a member's or a command's own.
 */
export function viewOf(protections, { workspace, granted = [], hidden = [], readable = [], cwd }) {
  const all = (paths = []) => paths.map((path) => canonical(resolve(path)));
  const [secret, sealed, copies] = [protections.secret, protections.sealed, protections.copies].map(
    all,
  );
  const isIn = (roots, path) => roots.some((root) => isInside(root, path));
  // The folder of copies may itself lie in the home, if the person has put it there.
  const isSecret = (path) => isIn(secret, path) && !isIn(copies, path);
  const roots = [
    ...all(workspace && [workspace]).filter((root) => !isIn(copies, root)),
    ...all(granted),
  ].filter((root) => !isSecret(root) && !isIn(sealed, root));

  const view = [];
  const add = (access, paths, more) =>
    view.push(...paths.map((path) => ({ path, access, ...more })));
  const isHidden = (path) => accessAt(view, path) === HIDDEN;
  add(HIDDEN, [...secret, ...all(hidden)]);
  add(READ, all(protections.offered).filter(isHidden));
  // A link in a directory that is shown anyway reveals nothing, since a session may have made it.
  const shown = [...granted, ...readable].map((path) => resolve(path));
  const isBelow = (path) =>
    canonical(path) !== path && shown.some((each) => each !== path && isInside(each, path));
  const needed = all(
    [...readable, ...(cwd ? [cwd] : [])].filter((path) => !isBelow(resolve(path))),
  );
  add(WRITE, roots);
  add(
    READ,
    needed.filter((path) => !isSecret(path) && accessAt(view, path) !== WRITE),
    { isNeeded: true },
  );
  const guarded = [...sealed, ...copies, ...all(protections.settings)];
  add(
    READ,
    guarded.filter((path) => !isHidden(path) && !roots.includes(path)),
  );
  return view;
}
