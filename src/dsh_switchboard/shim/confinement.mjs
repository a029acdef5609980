// Decides which files each sandboxed session may read and write, and applies that to its shell.
// The answer is called a view, and views.mjs builds it.
//
// A team member can have a confinement, which narrows its sandbox to its copy of the repository.
// The confinement is kept in the session's own log, so it holds after a restart, and while the
// sidecar is down.

import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync } from "node:fs";
import { guardFileTools } from "./file_tools.mjs";
import { isSubagent, parentOf, refusal } from "./host.mjs";
import { guardPrograms, ownProgram } from "./programs.mjs";
import { withView } from "./runners.mjs";
import { canonical, isInside, viewOf } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

const isFork = (header) => Boolean(header.parentSession) && !isSubagent(header);

/** Install the sandbox's hooks, and return the functions through which other modules use it. */
export function confinements(host, protections) {
  const { ctx } = host;
  /** A cache of `confinementOf`, by session. */
  const cache = new WeakMap();
  /** The extra directory that a session may write, by team and then by session id. */
  const extraRoots = new Map();
  /** The directories that no session may see, by the team that hides them. */
  const hiddenByTeam = new Map();
  /** The tool call that the running code serves. */
  const calls = new AsyncLocalStorage();

  /** Return the confinement that an agent was given or inherits from an ancestor, if any. */
  function confinementOf(session) {
    // A fork copies the log that holds the confinement, but it is the person's own session.
    if (!session || isFork(session.header)) return undefined;
    if (cache.has(session)) return cache.get(session);
    const events = session.snapshotEvents();
    const ownEvent = events.findLast(
      ({ type, data }) => type === "sandbox/mode" && data.confinement,
    );
    const parentId = parentOf(session.header);
    const parent = parentId && ctx.agents.get(parentId)?.session;
    const found = ownEvent?.data.confinement ?? confinementOf(parent);
    // The answer is not final while a subagent's parent has yet to be loaded.
    const isFinal = found || parent || !parentId;
    if (isFinal) cache.set(session, found);
    return found;
  }

  function extraRootsOf(sessionId) {
    const lineage = host.lineage(sessionId);
    return [...extraRoots.values()].flatMap((roots) => lineage.flatMap((id) => roots[id] ?? []));
  }

  /**
   * Return whether a workspace that lies inside another has been replaced by a link.
   *
   * dsh would follow the link, so a session in the outer workspace could give a session in the
   * inner one any directory to write.
   */
  function isRedirected(root) {
    if (!root || canonical(root) === root) return false;
    const registered = ctx.get("workspaceRegistry")?.list() ?? [];
    const workspaces = registered.map(({ path }) => path);
    return workspaces.includes(root) && workspaces.some((it) => it !== root && isInside(it, root));
  }

  /**
   * Return the view for one of dsh's sandbox policies.
   *
   * The policy of a command that Switchboard runs lists its own directories in `commandPaths`.
   * `fileToWrite` is a file that is about to be written, if there is one.
   */
  function viewUnder({ mode, workspaceRoot, sessionId, commandPaths }, fileToWrite) {
    const hidden = [...hiddenByTeam.values()].flat();
    if (commandPaths) {
      const granted = commandPaths.granted.filter((root) => !isRedirected(root));
      // The one command that is to see such a directory is given it to write.
      const unseen = [
        ...(commandPaths.hidden ?? []),
        ...hidden.filter((it) => !granted.includes(it)),
      ];
      return viewOf(protections(), { ...commandPaths, granted, hidden: unseen });
    }
    const mayWrite = mode === "workspace-write";
    const confinement = confinementOf(sessionId && ctx.sessions.get(sessionId));
    if (!confinement) {
      const granted = mayWrite && sessionId ? extraRootsOf(sessionId) : [];
      const workspace = mayWrite && !isRedirected(workspaceRoot) ? workspaceRoot : undefined;
      return viewOf(protections(), { workspace, granted, hidden, fileToWrite });
    }
    return viewOf(protections(), {
      granted: mayWrite ? [confinement.root] : [],
      writable: confinement.writable,
      // Not every confinement that is stored in a session's log has hidden directories.
      hidden: [...(confinement.hidden ?? []), ...hidden],
      // `run_code` and the search tools run dsh's own programs, which may lie in the checkout.
      readable: [
        confinement.root,
        ...confinement.readable,
        process.execPath,
        `${process.execPath}-rg`,
      ],
    });
  }

  /** Return the session's sandbox policy, or undefined if it has full access. */
  function policyOf(session) {
    const policy = session && ctx.get("sandboxPolicy")?.resolve({ session });
    return policy?.mode === "danger-full-access" ? undefined : policy;
  }

  // dsh lets a session write under its policy's `workspaceRoot`, so a confinement replaces that.
  wrap(ctx, "sandboxPolicy", "resolve", (resolve, request) => {
    const root = confinementOf(request?.session)?.root;
    return root ? { ...resolve(request), workspaceRoot: root } : resolve(request);
  });

  // dsh's `confine` returns a command line that starts with the runner, the program that makes the
  // sandbox, such as bubblewrap. The view is added to the runner's options.
  wrap(ctx, "sandbox", "confine", (confine, argv, given, ...rest) => {
    // dsh gives a temp directory only to a command that may write. The view is made for the policy
    // that was given, so the workspace of a read-only member stays read-only all the same.
    const confinement = confinementOf(given.sessionId && ctx.sessions.get(given.sessionId));
    const policy = confinement?.writable?.length ? { ...given, mode: "workspace-write" } : given;
    const root = policy.mode === "workspace-write" ? canonical(policy.workspaceRoot) : undefined;
    const narrow = (confined) => {
      const [runner, ...runnerArgs] = withView(confined.argv, viewUnder(given), root);
      // The runner starts outside the sandbox, so it must not be looked up on a member's PATH.
      const program = ownProgram(runner);
      if (!program) throw refusal("SANDBOX_UNAVAILABLE", `${runner} is not installed.`);
      return { ...confined, argv: [program, ...runnerArgs] };
    };
    const confined = confine(argv, policy, ...rest);
    // An older dsh returns the result itself, and not a promise.
    return confined.then ? confined.then(narrow) : narrow(confined);
  });

  // Refuse every tool call of a session whose workspace has been replaced by a link.
  ctx.on("tools/execute", (call, next) => {
    const root = policyOf(call.agent?.session)?.workspaceRoot;
    if (!isRedirected(root)) return next();
    throw new Error(
      `This session's workspace, ${root}, is now a link to ${canonical(root)}. ` +
        "Ask the user to put it back, or to open a session there.",
    );
  });

  // dsh does not tell its file and process services which session they work for, so the call is
  // tracked here.
  ctx.on("tools/execute", (call, next) => calls.run(call, next), { prepend: true });
  // A tool can start another session's turn, which must not count as part of that tool's call.
  // dsh starts a session's work through `withInitiator`, so the call is forgotten there.
  wrap(ctx, "agents", "withInitiator", (run, ...args) => calls.run(undefined, run, ...args));

  // When a session's directory disappears, dsh moves the session to its parent's workspace and
  // never moves it back. So a confined session is moved back here whenever it is loaded again.
  host.on("agent/created", ({ agent, source }) => {
    if (source === "startup") return; // The session is new.
    const { root, directory } = confinementOf(agent.session) ?? {};
    if (root && !isInside(root, host.directoryOf(agent.session)) && existsSync(directory)) {
      agent.session.append("working-directory/change", { cwd: directory });
    }
  });

  const sandboxes = {
    confinementOf,
    policyOf,
    viewUnder,
    /** Return the tool call that the running code serves, if any. */
    currentCall: () => calls.getStore(),

    /** Give a new agent its sandbox. The same event keeps its toolset, for toolsets.mjs. */
    apply(session, mode, confinement, toolset) {
      const limits = { ...(confinement && { confinement }), ...(toolset && { toolset }) };
      session.append("sandbox/mode", { mode, ...limits });
      cache.delete(session);
    },

    /** Replace a team's extra writable directories. `roots` has one for each session id. */
    allowWriting(team, roots) {
      if (Object.keys(roots).length) extraRoots.set(team, roots);
      else extraRoots.delete(team);
    },

    hide(team, directories) {
      if (directories.length) hiddenByTeam.set(team, directories);
      else hiddenByTeam.delete(team);
    },
  };
  guardFileTools(host, sandboxes);
  guardPrograms(host, sandboxes);
  return sandboxes;
}
