// The helpers through which the shim's modules reach dsh and the sidecar.
//
// In dsh's terms, `ctx` is the plugin's context, which gives access to services and events. A
// `session` is a log of events, and an `agent` is a session that is loaded and can run turns.

import { randomUUID } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";

export const report = (text) => process.stderr.write(`switchboard: ${text}\n`);

/** Make the error for an expected failure. It reaches Python as a Refusal with this code. */
export const refusal = (code, message) => Object.assign(new Error(message), { code });

/** The kinds of cancellation with which dsh unloads a session: at an exit, or for its parent. */
export const UNLOAD_CAUSES = ["disposed", "parent"];

export const SHELLS = ["bash", "pwsh"];

export const isSubagent = (header) => header.origin === "subagent";

/** Return a subagent's parent. A fork has a `parentSession` too, but is a top-level session. */
export const parentOf = (header) => (isSubagent(header) ? header.parentSession : undefined);

/**
 * Return whether the person sent a message. The task that spawns a subagent also has the kind
 * `user`, but it has no `rpcId`, which only a message from dsh's user interface has.
 */
export const isFromPerson = (agent, { source }) =>
  source.kind === "user" && (!isSubagent(agent.session.header) || "rpcId" in source);

export const textOf = (message) =>
  (message?.content ?? [])
    // An older dsh nests a tool's text in a `tool-result` block.
    .flatMap((block) => (block.type === "tool-result" ? block.content : [block]))
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");

/** Turn dsh's reason for the end of a turn into the `outcome` of the `TurnEnded` event. */
export const outcomeOf = (reason) =>
  reason?.kind === "aborted" && reason.reason?.kind === "user"
    ? "stopped"
    : (reason?.kind ?? "error");

export function describeHost(ctx) {
  // A profile is the set of plugins that dsh runs, such as `web`. Its `installAnchor` is the path
  // of a JSON file that has dsh's version.
  const profile = ctx.get("profileContext");
  return {
    pid: process.pid,
    home: realpathSync(profile?.home ?? process.env.DSH_HOME),
    profile: profile?.name ?? null,
    version: profile ? JSON.parse(readFileSync(profile.installAnchor, "utf8")).version : null,
  };
}

/** Build the `host` object that every module of the shim is given. `home` is Switchboard's. */
export function createHost(ctx, link, home) {
  const tools = new Map();
  /** Return one of dsh's services, or refuse if this profile lacks it. */
  const need = (name) => {
    const service = ctx.get(name);
    if (service) return service;
    throw refusal("api-unavailable", `This dsh profile has no ${name} service.`);
  };
  /** Wrap a listener so that its errors are only printed. Otherwise they would fail a turn. */
  const guarded =
    (name, listener) =>
    (...args) => {
      const failed = (error) => report(`${name}: ${error?.stack ?? error}`);
      try {
        return listener(...args)?.catch?.(failed);
      } catch (error) {
        failed(error);
      }
    };
  return {
    ctx,
    home,
    processId: `p-${randomUUID()}`,
    need,
    guarded,
    /** Switchboard's own tools, by name. */
    tools,
    /**
     * The position in each session's log of its last real work. Python's loop breaker uses it to
     * stop sessions that do nothing but mail each other.
     */
    lastWork: new WeakMap(),
    /** Return whether a tool call only talks or waits, and so is not work to the loop breaker. */
    isChatter(call) {
      const { chatter, workBehind } = tools.get(call.name) ?? {};
      if (!chatter) return false;
      // Switchboard can offer rarely used tools through one tool that takes a tool's name. That
      // tool's `workBehind` lists the names whose calls count as work.
      return !workBehind?.length || !workBehind.includes(nameArgumentOf(call));
    },
    /** Listen to an event of dsh's like `ctx.on`, but so that an error cannot fail dsh's work. */
    on: (event, listener) => ctx.on(event, guarded(event, listener)),
    emit: (event, params) => link.emit(event, params),
    request: (method, params, signal) => link.request(method, params, signal),

    /** Make a request that is safe to repeat, and repeat it once if the sidecar dies meanwhile. */
    requestWithRetry: (method, params, signal) =>
      link.request(method, params, signal).catch((error) => {
        if (error.code !== "outcome-unknown") throw error;
        return link.request(method, params, signal);
      }),

    agent(sessionId) {
      const agent = ctx.agents.get(sessionId);
      if (agent) return agent;
      throw refusal("session-offline", `${sessionId} is not loaded in this dsh.`);
    },

    /** Return where a session works now. dsh's `working_directory` tool can change that. */
    directoryOf: (session) => ctx.get("workingDirectory")?.get(session) ?? session.header.cwd,

    runningJobs: (sessionId) =>
      (ctx.get("jobs")?.list(sessionId) ?? []).filter(
        ({ owner, status }) => owner === sessionId && ["running", "stopping"].includes(status),
      ),

    /** Return a session's id followed by its ancestors' ids, as far as they are loaded. */
    lineage(sessionId) {
      const ids = [];
      for (let id = sessionId; id; id = parentOf(ctx.agents.get(id)?.session.header ?? {})) {
        ids.push(id);
      }
      return ids;
    },

    /** Call `read(events, header)` on a session's log, without waking or locking it. */
    async withLog(sessionId, read) {
      const session = ctx.agents.get(sessionId)?.session;
      if (session) return read(session.snapshotEvents(), session.header);
      // Projections are values that dsh derives from a log, and only the events are needed here.
      const log = await need("sessionQuery").observeSession(sessionId, { projectionMode: "none" });
      try {
        return read(log.events, log.header);
      } finally {
        log[Symbol.dispose]();
      }
    },
  };
}

/** Return the `name` argument of a call. In a session's log, the arguments are JSON text. */
function nameArgumentOf({ arguments: given }) {
  try {
    return (typeof given === "string" ? JSON.parse(given) : given).name.trim().toLowerCase();
  } catch {
    return undefined;
  }
}
