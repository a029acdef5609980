// What every facet uses to reach dsh and the sidecar.

import { randomUUID } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";

export const report = (text) => process.stderr.write(`switchboard: ${text}\n`);

/** An expected failure. It reaches Python as a Refusal with this reason. */
export const refusal = (code, message) => Object.assign(new Error(message), { code });

/** The kinds of cancellation with which dsh unloads a session. */
export const TEARDOWN = ["disposed", "parent"];

export const SHELLS = ["bash", "pwsh"];

export const isSubagent = (header) => header.origin === "subagent";

/** A subagent's parent. A fork has a `parentSession` too, but it is a top-level session. */
export const parentOf = (header) => (isSubagent(header) ? header.parentSession : undefined);

/** dsh also gives the kind `user` to the task that spawns a subagent, but no request id. */
export const isFromPerson = (agent, { source }) =>
  source.kind === "user" && (!isSubagent(agent.session.header) || "rpcId" in source);

export const textOf = (message) =>
  (message?.content ?? [])
    .flatMap((block) => (block.type === "tool-result" ? block.content : [block])) // Older dsh.
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");

export const outcomeOf = (reason) =>
  reason?.kind === "aborted" && reason.reason?.kind === "user"
    ? "stopped"
    : (reason?.kind ?? "error");

export function describeHost(ctx) {
  const profile = ctx.get("profileContext");
  return {
    pid: process.pid,
    home: realpathSync(profile?.home ?? process.env.DSH_HOME),
    profile: profile?.name ?? null,
    version: profile ? JSON.parse(readFileSync(profile.installAnchor, "utf8")).version : null,
  };
}

export function createHost(ctx, link, home) {
  const tools = new Map();
  const need = (name) => {
    const service = ctx.get(name);
    if (service) return service;
    throw refusal("api-unavailable", `This dsh profile has no ${name} service.`);
  };
  /** A listener that threw would fail a turn or a session's creation. */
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
    /** Where in its log each session last did something other than talk, for the loop breaker. */
    lastWork: new WeakMap(),
    /** Whether the call only talks or waits. */
    isChatter(call) {
      const { chatter, workBehind } = tools.get(call.name) ?? {};
      return Boolean(chatter) && !(workBehind?.length && workBehind.includes(namedBy(call)));
    },
    on: (event, listener) => ctx.on(event, guarded(event, listener)),
    emit: (event, params) => link.emit(event, params),
    request: (method, params, signal) => link.request(method, params, signal),

    /** For a request that is safe to repeat: if the sidecar is lost meanwhile, ask the next. */
    insist: (method, params, signal) =>
      link.request(method, params, signal).catch((error) => {
        if (error.code !== "outcome-unknown") throw error;
        return link.request(method, params, signal);
      }),

    agent(sessionId) {
      const agent = ctx.agents.get(sessionId);
      if (agent) return agent;
      throw refusal("session-offline", `${sessionId} is not loaded in this dsh.`);
    },

    /** Where the session works now. dsh's `working_directory` tool can move it. */
    directoryOf: (session) => ctx.get("workingDirectory")?.get(session) ?? session.header.cwd,

    runningJobs: (sessionId) =>
      (ctx.get("jobs")?.list(sessionId) ?? []).filter(
        ({ owner, status }) => owner === sessionId && ["running", "stopping"].includes(status),
      ),

    /** The session's id, then its ancestors', as far as they are loaded. */
    lineage(sessionId) {
      const line = [];
      for (let id = sessionId; id; id = parentOf(ctx.agents.get(id)?.session.header ?? {})) {
        line.push(id);
      }
      return line;
    },

    /** Call `read(events, header)` on a session's log, without waking or locking it. */
    async withLog(sessionId, read) {
      const session = ctx.agents.get(sessionId)?.session;
      if (session) return read(session.snapshotEvents(), session.header);
      const log = await need("sessionQuery").observeSession(sessionId, { projectionMode: "none" });
      try {
        return read(log.events, log.header);
      } finally {
        log[Symbol.dispose]();
      }
    },
  };
}

/** The tool that a call passes on to. A session's log holds the arguments as text. */
function namedBy({ arguments: given }) {
  try {
    return (typeof given === "string" ? JSON.parse(given) : given).name.trim().toLowerCase();
  } catch {
    return undefined;
  }
}
