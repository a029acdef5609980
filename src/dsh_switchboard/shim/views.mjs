// Builds and queries views. A view says what a sandboxed session or command may do at each path.
//
// It is a list of rules, each `{ path, access }`, and the rule with the longest path decides. The
// shell's sandbox and the file tools apply the same view, so they cannot disagree.

import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";

export const HIDDEN = "hidden";
export const READ = "read";
export const WRITE = "write";

/**
 * Normalize a path for comparison. The usual file systems of macOS and Windows ignore letter case.
 */
const fold = (path) => (process.platform === "linux" ? path : path.normalize("NFC").toLowerCase());

export const isInside = (root, path) =>
  `${fold(path)}${sep}`.startsWith(root.endsWith(sep) ? fold(root) : `${fold(root)}${sep}`);

/** Return a path with its links resolved, as far as it exists. */
export function canonical(path) {
  try {
    return realpathSync.native(path);
  } catch {
    const parent = dirname(path);
    return parent === path ? path : join(canonical(parent), basename(path));
  }
}

/** Return the rule that decides at a canonical path, if any. Of two equal rules, the later wins. */
export function ruleAt(view, path) {
  let best;
  for (const rule of view) {
    if (!isInside(rule.path, path)) continue;
    if (!best || rule.path.length >= best.path.length) best = rule;
  }
  return best;
}

export const accessAt = (view, path) => ruleAt(view, path)?.access ?? READ;

const below = (root) => (path) => path !== root && isInside(root, path);
const isIn = (roots, path) => roots.some((root) => isInside(root, path));

/**
 * Return whether a name in the person's home is a setting. `.git` is not, so commits still work.
 */
const isDotfile = (name) => name.startsWith(".") && name !== ".git";

/**
 * List the dotfiles in the person's home directory, and any that `fileToWrite` would create.
 *
 * They must stay read-only, since they name programs that the person's shell and other agents run.
 */
function dotfilesIn(personHome, fileToWrite) {
  const isInHome = isInside(personHome, fileToWrite ?? "");
  const nameToCreate = isInHome ? relative(personHome, fileToWrite).split(sep, 1) : [];
  return [...readdirSync(personHome), ...nameToCreate]
    .filter(isDotfile)
    .map((name) => join(personHome, name));
}

/**
 * Build a view.
 *
 * `protections` hold for every session, and come from core/protections.py:
 * - `secret`: paths that are hidden, except for the `offered` parts, which may be read.
 * - `sealed` and `programs`: settings and programs that act outside the sandbox, so are read-only.
 * - `copies`: the folders of teams' copies, which are read-only except where `granted`.
 * - `links`: symbolic links on the way to any of these, which must not be replaced.
 * - `person`: the person's home directory.
 *
 * `sessionPaths` has:
 * - `workspace`: the directory that dsh lets the session write.
 * - `granted`: further directories that Switchboard lets it write.
 * - `writable`: more of those, which count only if no link has been put in their way.
 * - `hidden`: further directories to hide, such as the main checkout from a team's member.
 * - `readable` and `cwd`: paths that must stay visible, even inside one of those `hidden`.
 * - `readOnly`: paths that may not be written, even inside a directory that may.
 * - `fileToWrite`: a file that is about to be written, and may not exist yet.
 *
 * Besides `path` and `access`, a rule can have two marks for runners.mjs. `isNeeded` keeps the path
 * visible inside a private /tmp, and `isLink` says that the path is a symbolic link.
 */
export function viewOf(protections, sessionPaths) {
  const { secret, offered, sealed, programs, copies, links, person: personHome } = protections;
  const { workspace, granted = [], hidden = [], readable = [], cwd, fileToWrite } = sessionPaths;
  const canonicalAll = (paths) => paths.map((path) => canonical(resolve(path)));
  // The folder of copies may lie inside a secret directory, such as Switchboard's home. The copies
  // are not secret even then.
  const isSecret = (path) =>
    secret.some((root) => isInside(root, path) && !isIn(copies.filter(below(root)), path));
  const writableRoots = [
    ...canonicalAll(workspace ? [workspace] : []).filter((root) => !isIn(copies, root)),
    ...canonicalAll(granted),
    ...(sessionPaths.writable ?? []).filter((path) => canonical(path) === path),
  ].filter((root) => !isSecret(root) && !isIn(sealed, root) && !programs.includes(root));

  const view = [];
  const add = (access, paths, more) => {
    view.push(...paths.map((path) => ({ path, access, ...more })));
  };
  const isHidden = (path) => accessAt(view, path) === HIDDEN;
  add(HIDDEN, [...secret, ...canonicalAll(hidden)]);
  add(WRITE, writableRoots);

  // An offered path, such as the folder of skills, may be a link. Its target is then shown only if
  // it could be seen anyway.
  const offers = offered
    .map((path) => join(canonical(dirname(path)), basename(path)))
    .filter((path) => isHidden(path) && (canonical(path) === path || !isHidden(canonical(path))));
  // A link inside a directory that is shown is not followed, since a session may have made it in
  // order to reveal a hidden path.
  const shown = [...granted, ...readable].map((path) => resolve(path));
  const needed = [...readable, ...(cwd ? [cwd] : [])]
    .map((path) => resolve(path))
    .filter((path) => canonical(path) === path || !shown.some((root) => below(root)(path)))
    .map(canonical)
    .filter((path) => !isSecret(path) && accessAt(view, path) !== WRITE);
  add(READ, [...offers, ...needed], { isNeeded: true });

  // Last, make the protected paths read-only, even where they lie inside a writable directory.
  const mayWriteHome = isIn(writableRoots, personHome) && existsSync(personHome);
  const settings = mayWriteHome ? dotfilesIn(personHome, fileToWrite) : [];
  const readOnly = canonicalAll([...settings, ...(sessionPaths.readOnly ?? [])]);
  const guarded = [...sealed, ...programs, ...copies, ...readOnly];
  // A hidden path must stay hidden, and a directory that was itself granted must stay writable.
  const needsRule = (path) => !isHidden(path) && !writableRoots.includes(path);
  add(READ, guarded.filter(needsRule));
  const replaceableLinks = links.filter((path) => accessAt(view, path) === WRITE);
  add(READ, replaceableLinks, { isLink: true });
  return view;
}
