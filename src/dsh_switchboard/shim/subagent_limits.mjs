// Lifts two limits that dsh puts on a subagent: its background jobs end with its turn, and it
// cannot ask the person for wider access.

import { isSubagent, UNLOAD_CAUSES } from "./host.mjs";

/**
 * Keep each subagent for which `isChosen(id)` is true loaded while it has background jobs.
 *
 * dsh unloads a subagent as soon as its `whenIdle` resolves, so that is made to wait for the jobs.
 */
export function keepLoadedForJobs(host, isChosen) {
  host.on("agent/created", ({ agent }) => {
    if (!isSubagent(agent.session.header)) return;
    const whenIdle = agent.whenIdle.bind(agent);
    const cancel = agent.cancel.bind(agent);
    let isClosing = false;
    // This resolves, and is replaced, when a job changes or the subagent is cancelled.
    let change = Promise.withResolvers();
    const changed = () => {
      change.resolve();
      change = Promise.withResolvers();
    };
    const hasJobs = () => !isClosing && isChosen(agent.id) && host.runningJobs(agent.id).length;

    agent.cancel = (cause, options) => {
      isClosing ||= UNLOAD_CAUSES.includes(cause?.kind);
      changed();
      return cancel(cause, options);
    };
    agent.whenIdle = async () => {
      await whenIdle();
      while (hasJobs()) {
        const unsubscribe = host.ctx.get("jobs").events.subscribe({ owner: agent.id }, changed);
        await change.promise;
        unsubscribe();
        await new Promise(setImmediate); // dsh starts a turn just after a job's end.
        await whenIdle();
      }
    };
  });
}

/**
 * Send a subagent's request for wider access to Python, which asks the person.
 *
 * By itself, dsh answers "the user rejected it" without asking anyone.
 */
export function forwardRequestsForAccess(host) {
  const { ctx } = host;
  /** The arguments of each running tool call, which dsh's request lacks and the person needs. */
  const argumentsOf = new Map();
  // The key includes the session, since some providers number their calls from 1 in each one.
  const keyOf = ({ agent, callId }) => `${agent?.id} ${callId}`;
  ctx.on("tools/execute", async (call, next) => {
    argumentsOf.set(keyOf(call), call.arguments);
    try {
      return await next();
    } finally {
      argumentsOf.delete(keyOf(call));
    }
  });

  ctx.inject(["approval"], (scope) => {
    const service = Object.getPrototypeOf(scope.approval);
    const { request } = service;
    service.request = async function (asked) {
      const { agent, toolName, reason, signal } = asked;
      if (!isSubagent(agent.session.header)) return request.call(this, asked);
      const about = {
        tool: toolName,
        reason: reason ?? "",
        arguments: argumentsOf.get(keyOf(asked)),
      };
      const allowed = await host.request("access", { sessionId: agent.id, ...about }, signal);
      return allowed ? "allowed-once" : "rejected";
    };
    scope.effect(() => () => {
      service.request = request;
    });
  });
}
