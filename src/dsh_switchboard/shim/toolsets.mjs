// Applies a `Toolset` of host/agents.py, which gives a top-level session a few tools and no more.
//
// The toolset is kept in the session's own log, beside its sandbox, so it holds after a restart.
// Such a session works with nobody watching, so it is never left to wait on a dialog.

import { createHash } from "node:crypto";
import { textOf } from "./host.mjs";

/** dsh's prompt explains a tool in a section named `tool:NAME`. These sections are named otherwise. */
const TOOL_OF_SECTION = { "tool:jobs": "job_output" };

/** Return the toolset in a session's log, if it has one. */
export function toolsetIn(events, header) {
  // A fork copies the log, but it is the person's own session.
  if (header.parentSession) return undefined;
  return events.find(({ type, data }) => type === "sandbox/mode" && data.toolset)?.data.toolset;
}

/** Return a call's arguments in a form that is the same whenever the call does the same. */
function essenceOf(json) {
  try {
    const { description: _, ...rest } = JSON.parse(json);
    return Object.entries(rest).sort(([one], [other]) => (one < other ? -1 : 1));
  } catch {
    return json; // A model can send arguments that are not JSON.
  }
}

export function toolsets(host) {
  const { ctx } = host;
  /** The toolset of each loaded session that has one. */
  const applied = new WeakMap();
  /** Each session's current step: its tools, its start, and a hash of its calls and results. */
  const steps = new WeakMap();

  function restrict(agent, toolset) {
    const { allowed } = toolset;
    applied.set(agent.session, toolset);
    // `restrict` throws at a name that it does not know. It also passes over the tools that a plugin
    // gives to one agent alone, so those are kept out of the requests, and refused if called.
    const { restrictableNames } = ctx.tools.view(agent);
    agent.ctx.tools.restrict({ allow: allowed.filter((name) => restrictableNames.has(name)) });
    agent.ctx.tools.guard(({ name }) =>
      allowed.includes(name) ? undefined : `unknown tool "${name}"`,
    );
    const isNeeded = ({ name }) =>
      !name.startsWith("tool:") || allowed.includes(TOOL_OF_SECTION[name] ?? name.split(":")[1]);
    agent.ctx.on("system-prompt/assemble", async (_assembly, _context, next) => {
      const prompt = await next();
      const tools = prompt.tools.filter(({ name }) => allowed.includes(name));
      return { ...prompt, tools, sections: prompt.sections.filter(isNeeded) };
    });
  }

  // Unlike most of our listeners this one may throw, so that no session is loaded with all tools.
  ctx.on("agent/created", ({ agent }) => {
    const toolset = toolsetIn(agent.session.snapshotEvents(), agent.session.header);
    if (toolset) restrict(agent, toolset);
  });

  host.on("session/event", (session, { type, data }) => {
    if (!applied.has(session)) return;
    if (type === "tool/call" && !steps.has(session)) {
      steps.set(session, { hash: createHash("sha256"), tools: [], began: Date.now() });
    }
    const step = steps.get(session);
    const add = (...parts) => step?.hash.update(JSON.stringify(parts));
    if (type === "tool/call") {
      step.tools.push(data.name);
      add(data.name, essenceOf(data.arguments));
    }
    if (type === "tool/result") add(textOf(data.message));
    if (type === "step/end" && step) {
      steps.delete(session);
      host.emit("StepEnded", {
        sessionId: session.header.id,
        digest: step.hash.digest("hex"),
        tools: step.tools,
        seconds: (Date.now() - step.began) / 1000,
      });
    }
  });

  return {
    has: (session) => applied.has(session),
    isEnding: (session, tool) => Boolean(applied.get(session)?.ending.includes(tool)),

    /** Give a new agent its toolset. The caller puts that in the log, with the sandbox. */
    apply(agent, toolset) {
      agent.session.append("approval/policy", { policy: "never" });
      restrict(agent, toolset);
    },
  };
}
