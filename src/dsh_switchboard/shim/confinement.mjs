// Gives each sandboxed session its view of the files, and applies that to its shell.
//
// A member's sandbox is narrowed to its copy. The session's own log remembers that, so it holds
// after a restart, and while the sidecar is down.

import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync } from "node:fs";
import { guardFileTools } from "./file_tools.mjs";
import { isSubagent, parentOf, refusal } from "./host.mjs";
import { guardPrograms, ownProgram } from "./programs.mjs";
import { withView } from "./runners.mjs";
import { canonical, isInside, viewOf } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

const isFork = (header) => Boolean(header.parentSession) && !isSubagent(header);

export function confinements(host, protections) {
  const { ctx } = host;
  const known = new WeakMap();
  /** By team, then by session. */
  const extraRoots = new Map();
  const calls = new AsyncLocalStorage();

  /** The confinement that an agent was given, or has from an ancestor. */
  function confinementOf(session) {
    // A fork copies the log that holds the confinement, but it is the person's own session.
    if (!session || isFork(session.header)) return undefined;
    if (known.has(session)) return known.get(session);
    const events = session.snapshotEvents();
    const own = events.findLast(({ type, data }) => type === "sandbox/mode" && data.confinement);
    const parentId = parentOf(session.header);
    const parent = parentId && ctx.agents.get(parentId)?.session;
    const found = own?.data.confinement ?? confinementOf(parent);
    // The answer is not final while a subagent's parent has yet to be loaded.
    if (found || parent || !parentId) known.set(session, found);
    return found;
  }

  function extraRootsOf(sessionId) {
    const lineage = host.lineage(sessionId);
    return [...extraRoots.values()].flatMap((roots) => lineage.flatMap((id) => roots[id] ?? []));
  }

  /**
   * Whether a workspace inside another has been replaced by a link. dsh would follow it, so a
   * session in the outer one could give a session in the inner one any directory to write.
   */
  function isRedirected(root) {
    if (!root || canonical(root) === root) return false;
    const workspaces =
      ctx
        .get("workspaceRegistry")
        ?.list()
        .map(({ path }) => path) ?? [];
    return workspaces.includes(root) && workspaces.some((it) => it !== root && isInside(it, root));
  }

  /** The view under one of dsh's policies. A command of ours brings its own `reach`. */
  function viewUnder({ mode, workspaceRoot, sessionId, reach }, about) {
    if (reach) {
      const granted = reach.granted.filter((root) => !isRedirected(root));
      return viewOf(protections(), { ...reach, granted });
    }
    const writes = mode === "workspace-write";
    const own = confinementOf(sessionId && ctx.sessions.get(sessionId));
    if (!own) {
      const granted = writes && sessionId ? extraRootsOf(sessionId) : [];
      const workspace = writes && !isRedirected(workspaceRoot) && workspaceRoot;
      return viewOf(protections(), { workspace, granted, about });
    }
    return viewOf(protections(), {
      granted: writes ? [own.root] : [],
      hidden: own.hidden,
      // `run_code` and the search tools run dsh's own programs, which may lie in the checkout.
      readable: [own.root, ...own.readable, process.execPath, `${process.execPath}-rg`],
    });
  }

  /** The session's policy, unless it has full access. */
  function policyOf(session) {
    const policy = session && ctx.get("sandboxPolicy")?.resolve({ session });
    return policy?.mode === "danger-full-access" ? undefined : policy;
  }

  wrap(ctx, "sandboxPolicy", "resolve", (resolve, request) => {
    const root = confinementOf(request?.session)?.root;
    return root ? { ...resolve(request), workspaceRoot: root } : resolve(request);
  });

  wrap(ctx, "sandbox", "confine", (confine, argv, policy, ...rest) => {
    const root = policy.mode === "workspace-write" ? canonical(policy.workspaceRoot) : undefined;
    const narrow = (confined) => {
      const [runner, ...words] = withView(confined.argv, viewUnder(policy), root);
      // The runner starts outside the sandbox, so it must not be looked up on a member's PATH.
      const program = ownProgram(runner);
      if (!program) throw refusal("SANDBOX_UNAVAILABLE", `${runner} is not installed.`);
      return { ...confined, argv: [program, ...words] };
    };
    const confined = confine(argv, policy, ...rest);
    return confined.then ? confined.then(narrow) : narrow(confined); // An older dsh does not wait.
  });

  ctx.on("tools/execute", (call, next) => {
    const root = policyOf(call.agent?.session)?.workspaceRoot;
    if (!isRedirected(root)) return next();
    throw new Error(
      `This session's workspace, ${root}, is now a link to ${canonical(root)}. ` +
        "Ask the user to put it back, or to open a session there.",
    );
  });

  // dsh's file and process services are not told whom they work for.
  ctx.on("tools/execute", (call, next) => calls.run(call, next), { prepend: true });
  // A tool can start another session's turn, which is no part of that call.
  wrap(ctx, "agents", "withInitiator", (run, ...args) => calls.run(undefined, run, ...args));

  // dsh sends a session to its parent's workspace when its directory goes, and never back.
  host.on("agent/created", ({ agent, source }) => {
    const { root, directory } = (source !== "startup" && confinementOf(agent.session)) || {};
    if (root && !isInside(root, host.directoryOf(agent.session)) && existsSync(directory)) {
      agent.session.append("working-directory/change", { cwd: directory });
    }
  });

  const sandboxes = {
    confinementOf,
    policyOf,
    viewUnder,
    /** The tool call that the running code serves, if any. */
    currentCall: () => calls.getStore(),

    /** Give a new agent its sandbox. */
    apply(session, mode, confinement) {
      session.append("sandbox/mode", { mode, ...(confinement && { confinement }) });
      known.delete(session);
    },

    allowWriting(team, roots) {
      if (Object.keys(roots).length) extraRoots.set(team, roots);
      else extraRoots.delete(team);
    },
  };
  guardFileTools(host, sandboxes);
  guardPrograms(host, sandboxes);
  return sandboxes;
}
