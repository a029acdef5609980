// Translates a view (see views.mjs) into options for the runner, the program that dsh sandboxes a
// command with. That is bubblewrap on Linux, and Seatbelt's `sandbox-exec` on macOS.

import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { refusal } from "./host.mjs";
import { accessAt, HIDDEN, isInside, READ, ruleAt, WRITE } from "./views.mjs";

/** The access of /tmp when bubblewrap gives a command an empty directory of its own there. */
const PRIVATE = "private";

/**
 * The capabilities that ordinary work as root needs. The rest are dropped, since bubblewrap would
 * leave root able to undo the mounts that hide files.
 */
const KEPT_BY_ROOT = [
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "SETGID",
  "SETUID",
  "SETFCAP",
  "NET_BIND_SERVICE",
];

const shortestFirst = (a, b) => a.path.length - b.path.length;

/**
 * Return a view in which protected links cannot be replaced.
 *
 * Nothing can be mounted on a link. So the link's directory is made read-only, and the other
 * entries in that directory are made writable again one by one.
 */
function withLinksFixed(view) {
  const others = view.filter(({ isLink }) => !isLink);
  const directories = new Set(view.filter(({ isLink }) => isLink).map(({ path }) => dirname(path)));
  const contents = [...directories]
    .flatMap((directory) => readdirSync(directory, { withFileTypes: true }))
    .filter((entry) => !entry.isSymbolicLink())
    .map((entry) => ({ path: join(entry.parentPath, entry.name), access: WRITE }))
    .filter(({ path }) => accessAt(others, path) === WRITE);
  return [...others, ...contents, ...[...directories].map((path) => ({ path, access: READ }))];
}

/** Return the rules that need a mount, in the order in which they must be mounted. */
function mountsOf(view, hasPrivateTemp) {
  const mounts = hasPrivateTemp ? [{ path: "/tmp", access: PRIVATE }] : [];
  for (const rule of view.toSorted(shortestFirst)) {
    const { path, access, isNeeded } = rule;
    const enclosing = ruleAt(mounts, path) ?? { access: READ };
    // The view may have several rules for one path, of which `ruleAt` picks the one that counts.
    const isOverridden = ruleAt(view, path).access !== access;
    if (isOverridden || enclosing.access === access) continue;
    // The private /tmp already hides all that is in it. Only a path that the command may write,
    // or must read (`isNeeded`), is mounted there.
    if (enclosing.access === PRIVATE && access !== WRITE && !isNeeded) continue;
    if (!existsSync(path)) continue;
    // A mount point cannot be renamed, but its parents can, and a forged directory could then be
    // put at the protected path. So each parent becomes a mount point too.
    if (enclosing.access === WRITE) {
      for (
        let above = dirname(path);
        above.length > enclosing.path.length;
        above = dirname(above)
      ) {
        mounts.push({ path: above, access: WRITE });
      }
    }
    mounts.push(rule);
  }
  return mounts.toSorted(shortestFirst);
}

function bubblewrapOptions(options, view) {
  // For a session that may write, dsh's options end in `--tmpfs /tmp --bind WORKSPACE WORKSPACE`.
  // The view's own mounts replace those five words.
  const tmpfsAt = options.indexOf("--tmpfs");
  const hasPrivateTemp = tmpfsAt >= 0;
  const result = hasPrivateTemp ? options.toSpliced(tmpfsAt, 5) : [...options];
  // A hidden file gets /dev/null mounted over it as a device, so that it reads as empty: git gives
  // up at a settings file that it cannot open. A hidden directory gets an empty one, which is made
  // read-only last, since other paths may have to be mounted inside it.
  const remounts = [];
  for (const { path, access } of mountsOf(withLinksFixed(view), hasPrivateTemp)) {
    if (access === PRIVATE) result.push("--tmpfs", path);
    else if (access === WRITE) result.push("--bind", path, path);
    else if (access === READ) result.push("--ro-bind", path, path);
    else if (!statSync(path).isDirectory()) result.push("--dev-bind", "/dev/null", path);
    else {
      result.push("--tmpfs", path);
      remounts.push("--remount-ro", path);
    }
    // The machine's own /proc would lead to the files of processes outside the sandbox.
    if (path === "/") result.push("--dev", "/dev", "--proc", "/proc");
  }
  if (process.getuid() === 0) {
    result.push("--cap-drop", "ALL", ...KEPT_BY_ROOT.flatMap((it) => ["--cap-add", `CAP_${it}`]));
  }
  return [...result, ...remounts];
}

/**
 * Return a view as Seatbelt rules. The last rule that matches decides, so longer paths come later.
 */
function seatbeltRules(view, root) {
  const quoted = (path) => `"${path.replaceAll("\\", "\\\\").replaceAll('"', '\\"')}"`;
  // dsh's own rules let the command write `root`. That is undone first, so that the view decides.
  const rules = root ? [`(deny file-write* (subpath ${quoted(root)}))`] : [];
  for (const { path, access } of view.toSorted(shortestFirst)) {
    // Names and sizes stay visible, since programs look at each parent of a path that they open.
    const reading = `(${access === HIDDEN ? "deny" : "allow"} file-read-data (subpath ${quoted(path)}))`;
    const writing = `(${access === WRITE ? "allow" : "deny"} file-write* (subpath ${quoted(path)}))`;
    rules.push(reading, writing);
  }
  // Renaming a parent of a protected path would move the path out from under its rule.
  const parents = new Set();
  for (const { path } of view.filter(({ access }) => access !== WRITE)) {
    for (let above = dirname(path); above !== dirname(above); above = dirname(above)) {
      parents.add(above);
    }
  }
  return [
    ...rules,
    ...[...parents].map((it) => `(deny file-write-unlink (literal ${quoted(it)}))`),
  ];
}

/** Return which runner a confined command line starts: "bubblewrap", "seatbelt" or "other". */
export function runnerOf(argv) {
  const options = argv.slice(0, argv.indexOf("--"));
  if (options.includes("--ro-bind")) return "bubblewrap";
  return basename(argv[0]) === "sandbox-exec" ? "seatbelt" : "other";
}

/**
 * Apply a view to a command line that dsh has confined. `root` is the directory that dsh lets it
 * write, and is undefined for a read-only command.
 *
 * Two of dsh's runners cannot apply a view, since they leave every file readable and can only name
 * a directory as writable. One is Landlock, which dsh uses on a Linux without bubblewrap, and that
 * is refused. The other is that of Windows, which is refused if `root` holds a protected path.
 */
export function withView(argv, view, root) {
  const end = argv.indexOf("--");
  const options = argv.slice(0, end);
  const command = argv.slice(end);
  const runner = runnerOf(argv);
  if (runner === "bubblewrap") return [...bubblewrapOptions(options, view), ...command];
  if (runner === "seatbelt") {
    const profile = [options.at(-1), ...seatbeltRules(view, root)].join(" ");
    return [...options.with(-1, profile), ...command];
  }
  if (process.platform === "linux") {
    throw refusal(
      "SANDBOX_UNAVAILABLE",
      "Landlock cannot hide Switchboard's home. Ask the user to install bubblewrap and restart dsh.",
    );
  }
  const candidates = root ? [root, ...view.map(({ path }) => path)] : [];
  const isProtected = (path) => isInside(root, path) && accessAt(view, path) !== WRITE;
  const exposed = candidates.find((path) => isProtected(path) && existsSync(path));
  if (exposed) {
    throw new Error(
      `This system's sandbox cannot keep a command from changing ${exposed}. ` +
        "Ask the user to open a workspace that does not hold it.",
    );
  }
  return argv;
}
