// Narrows a subagent's sandbox to one directory. The session's own log remembers that, so it holds
// after a restart, and while the sidecar is down.
import { existsSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import { isSubagent } from "./host.mjs";

/** bubblewrap puts an empty /tmp over the real one, which would hide a repository that is there. */
export function withReadable(argv, paths) {
  const at = argv.indexOf("--tmpfs");
  if (at < 0 || at > argv.indexOf("--")) return argv;
  const hidden = paths.filter((path) => path.startsWith(`${argv[at + 1]}/`));
  return argv.toSpliced(at + 2, 0, ...hidden.flatMap((path) => ["--ro-bind-try", path, path]));
}

const isInside = (root, path) =>
  !/^\.\.($|[\\/])/.test(relative(root, path)) && !isAbsolute(relative(root, path));

/** Replace a method of a service for as long as the plugin is loaded. */
function wrap(ctx, service, method, replacement) {
  ctx.inject([service], (scope) => {
    const prototype = Object.getPrototypeOf(scope[service]);
    const original = prototype[method];
    prototype[method] = function (...args) {
      return replacement(original.apply(this, args), ...args);
    };
    scope.effect(() => () => {
      prototype[method] = original;
    });
  });
}

export function confinements(host) {
  const { ctx } = host;
  const known = new WeakMap();
  const readableByRoot = new Map();

  function of(session) {
    if (!session || !isSubagent(session.header)) return undefined;
    if (known.has(session)) return known.get(session);
    const events = session.snapshotEvents();
    const own = events.findLast(({ type, data }) => type === "sandbox/mode" && data.confinement);
    const found =
      own?.data.confinement ?? of(ctx.agents.get(session.header.parentSession)?.session);
    known.set(session, found);
    if (found) readableByRoot.set(found.root, found.readable);
    return found;
  }

  wrap(ctx, "sandboxPolicy", "resolve", (policy, request) => {
    const root = of(request?.session)?.root;
    return root ? { ...policy, workspaceRoot: root } : policy;
  });

  wrap(ctx, "sandbox", "confine", (confined, _argv, policy) => {
    const readable = readableByRoot.get(policy.workspaceRoot);
    if (!readable) return confined;
    return Promise.resolve(confined).then((it) => ({
      ...it,
      argv: withReadable(it.argv, readable),
    }));
  });

  // dsh sends a session to its parent's workspace when its directory goes, and never back.
  host.on("agent/created", ({ agent, source }) => {
    const { root, directory } = (source !== "startup" && of(agent.session)) || {};
    if (root && !isInside(root, host.directoryOf(agent.session)) && existsSync(directory)) {
      agent.session.append("working-directory/change", { cwd: directory });
    }
  });

  return {
    /** Give a new subagent its sandbox. */
    apply(session, mode, confinement) {
      session.append("sandbox/mode", { mode, ...(confinement && { confinement }) });
      known.delete(session);
    },
  };
}
