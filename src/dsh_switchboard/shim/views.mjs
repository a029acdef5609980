// A view says what a sandboxed session or command may do at each path. It is a list of rules, each
// `{ path, access }`, and the rule with the longest path decides. The shell's sandbox and the file
// tools apply the same view, so they cannot disagree.

import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";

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

const below = (root) => (path) => path !== root && isInside(root, path);
const isIn = (roots, path) => roots.some((root) => isInside(root, path));

/** Whether a name in the person's home directory is a setting. Their `.git` must take commits. */
const isDotfile = (name) => name.startsWith(".") && name !== ".git";

/** The person's settings name programs that their shell, dsh's terminal and other agents run. */
function dotfilesIn(person, about) {
  const asked = isInside(person, about ?? "") ? relative(person, about).split(sep, 1) : [];
  return [...readdirSync(person), ...asked].filter(isDotfile).map((name) => join(person, name));
}

/**
 * Build a view.
 *
 * `protections` hold for every session, and are described in core/protections.py. `workspace` is
 * the directory that dsh lets a session write, and `granted` are those that Switchboard gave it.
 * `hidden`, `readable` and `cwd` are a member's or a command's own. `about` is a file that is
 * about to be written, and may not exist yet.
 */
export function viewOf(protections, reach) {
  const { secret, offered, sealed, programs, copies, links, person } = protections;
  const { workspace, granted = [], hidden = [], readable = [], cwd, about } = reach;
  const all = (paths) => paths.map((path) => canonical(resolve(path)));
  // The folder of copies may itself lie in the home, if the person has put it there.
  const isSecret = (path) =>
    secret.some((root) => isInside(root, path) && !isIn(copies.filter(below(root)), path));
  const roots = [
    ...all(workspace ? [workspace] : []).filter((root) => !isIn(copies, root)),
    ...all(granted),
  ].filter((root) => !isSecret(root) && !isIn(sealed, root) && !programs.includes(root));

  const view = [];
  const add = (access, paths, more) => {
    view.push(...paths.map((path) => ({ path, access, ...more })));
  };
  const isHidden = (path) => accessAt(view, path) === HIDDEN;
  add(HIDDEN, [...secret, ...all(hidden)]);
  add(WRITE, roots);

  // What is offered may be a link, and shows what that leads to only if it could be seen anyway.
  const offers = offered
    .map((path) => join(canonical(dirname(path)), basename(path)))
    .filter((path) => isHidden(path) && (canonical(path) === path || !isHidden(canonical(path))));
  // A link in a directory that is shown anyway reveals nothing, since a session may have made it.
  const shown = [...granted, ...readable].map((path) => resolve(path));
  const needed = [...readable, ...(cwd ? [cwd] : [])]
    .map((path) => resolve(path))
    .filter((path) => canonical(path) === path || !shown.some((root) => below(root)(path)))
    .map(canonical)
    .filter((path) => !isSecret(path) && accessAt(view, path) !== WRITE);
  add(READ, [...offers, ...needed], { isNeeded: true });

  const settings = isIn(roots, person) && existsSync(person) ? dotfilesIn(person, about) : [];
  const guarded = [...sealed, ...programs, ...copies, ...all(settings)];
  const isOpen = (path) => !isHidden(path) && !roots.includes(path);
  add(READ, guarded.filter(isOpen));
  const exposed = links.filter((path) => accessAt(view, path) === WRITE);
  add(READ, exposed, { isLink: true });
  return view;
}
