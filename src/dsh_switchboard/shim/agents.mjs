// Implements `host/agents.py`: reading and changing agents' rights, and starting and stopping them.
//
// In dsh, an agent is a session that is loaded, and its preset is the set of plugins, and so of
// tools, that it runs with.

import { enclose } from "./commands.mjs";
import { firstPrompts } from "./first_prompts.mjs";
import { parentOf, refusal } from "./host.mjs";
import { plainRoute } from "./models.mjs";
import { systemPrompts } from "./system_prompts.mjs";
import { toolsetIn } from "./toolsets.mjs";
import { HIDDEN, isInside, WRITE } from "./views.mjs";
import { wrap } from "./wrapping.mjs";

/** The kinds of message with which dsh wakes a session when its subagent or its job has ended. */
const END_NOTICES = ["subagent-settled", "tool-jobs"];
const JOB_KILL_WAIT_MS = 5000;

export function agents(host) {
  const { ctx, need } = host;
  const currentPreset = (agent) => ctx.get("agentPresets")?.composedPreset(agent.ctx);

  function applySandbox({ session }, { rights, confinement, tools }) {
    host.sandboxes.apply(session, rights.sandbox, confinement, tools);
    const applied = need("sandboxPolicy").resolve({ session });
    const isConfined = !confinement || applied.workspaceRoot === confinement.root;
    if (applied.mode !== rights.sandbox || !isConfined) {
      throw refusal("sandbox-not-applied", `dsh did not apply the sandbox ${rights.sandbox}.`);
    }
  }

  /** The subagents that are being started, as Python described them, by id. */
  const spawning = new Map();
  // dsh's spawn takes no sandbox, so that is set just before the subagent's first step. Unlike our
  // other listeners this one may throw, which fails the spawn and so leaves no agent unconfined.
  ctx.on("agent/created", ({ agent }) => {
    if (spawning.has(agent.id)) applySandbox(agent, spawning.get(agent.id));
  });

  const starts = firstPrompts(host);
  const instructions = systemPrompts(host);

  async function spawn({ parentId, child, extraDepth }, signal) {
    const { id: childId, label, prompt, rights, reports, confinement } = child;
    const subagents = need("subagents");
    if (!subagents.startActivation) {
      throw refusal("api-unavailable", "This dsh is too old to start subagents for a plugin.");
    }
    const depthLimit = subagents.resolveMaxDepth();
    const provider = await starts.prepare(child);
    spawning.set(childId, child);
    try {
      const { messageId, result } = await subagents.startActivation({
        provider,
        label,
        childId,
        signal,
        // With "parent", dsh sends the subagent's result to its parent as a message. With "caller",
        // the result only settles `result`.
        delivery: reports ? "parent" : "caller",
        request: {
          parent: host.agent(parentId),
          prompt: [{ type: "text", text: prompt }],
          // A subagent with no preset of its own would be reloaded with its parent's latest one.
          ...(rights.preset && { agentPreset: rights.preset }),
          ...(confinement && { cwd: confinement.directory }),
          maxDepth: depthLimit && depthLimit + extraDepth,
          agentOptions: plainRoute(rights.route),
        },
      });
      result.catch(() => {}); // Python learns of a failure from `TurnEnded`.
      return messageId;
    } finally {
      spawning.delete(childId);
      starts.forgetHistory(childId);
    }
  }

  async function create({ agent: wanted, directory }) {
    const { preset } = wanted.rights;
    await need("sessionController").create({
      sessionId: wanted.id,
      cwd: directory,
      ...(preset && { agentPreset: preset }),
    });
    const agent = host.agent(wanted.id);
    applySandbox(agent, wanted);
    if (wanted.tools) host.toolsets.apply(agent, wanted.tools);
    if (wanted.instructions) instructions.apply(agent, wanted);
    await ctx.sessions.flush(agent.session);
  }

  /** End a top-level session's turn, subagents and jobs. Its unread mail is sent again later. */
  async function interrupt(agent) {
    // dsh's notices that the subagents and jobs have ended would start a new turn, so they are
    // dropped until this is over.
    const send = agent.send;
    agent.send = (message, ...rest) => {
      if (!END_NOTICES.includes(message?.source?.kind)) send.call(agent, message, ...rest);
    };
    try {
      agent.cancel({ kind: "hook", reason: "Interrupted by Switchboard" }, { keepInbox: true });
      const children = ctx.agents.list().filter((it) => parentOf(it.session.header) === agent.id);
      // To drain subagents is to cancel and unload them.
      await ctx.get("subagents")?.drainChildren(
        agent,
        children.map(({ id }) => id),
      );
      await agent.whenIdle();
      for (const { id } of host.runningJobs(agent.id)) {
        need("jobs").kill(id, agent.id, "interrupted");
        await need("jobs").wait(id, JOB_KILL_WAIT_MS, agent.id);
      }
      await new Promise(setImmediate); // dsh announces a job's end a moment after it.
    } finally {
      agent.send = send;
    }
  }

  /** The function that unloads each agent. dsh's controller of top-level sessions discards it. */
  const unloaders = new WeakMap();
  for (const method of ["create", "resume"]) {
    wrap(ctx, "agents", method, async (load, options) => {
      const handle = await load(options);
      unloaders.set(handle.agent, () => handle.dispose());
      return handle;
    });
  }

  async function unload({ sessions }) {
    const others = [];
    for (const id of sessions) {
      // A session whose log is missing or broken cannot be loaded, so there is nothing to stop.
      const hasNoToolset = await host.withLog(id, toolsetIn).then(
        (toolset) => !toolset,
        () => false,
      );
      const agent = ctx.agents.get(id);
      if (hasNoToolset) others.push(id);
      else if (agent) await unloaders.get(agent)();
    }
    return others;
  }

  return {
    rights({ sessionId }) {
      const agent = host.agent(sessionId);
      return {
        // The route is that of the last request or, before any, the one that the agent was given.
        route: agent.session.requestHeader()?.config ?? agent.options,
        preset: currentPreset(agent),
        sandbox: need("sandboxPolicy").resolve({ session: agent.session }).mode,
      };
    },

    isPlanning({ sessionId }) {
      const { session } = host.agent(sessionId);
      // A projection is a value that dsh derives from a session's log.
      const plan = ctx.get("sessionProjections")?.snapshot(session, ["plan"]).values.plan;
      return Boolean(plan?.active || plan?.pending);
    },

    async presets() {
      const inventory = await need("agentPresets").compositionInventory();
      // Each row is one plugin of a preset. A plugin that is enabled only under some condition
      // counts as enabled, so Python may ask the person needlessly before a change of preset.
      const enabled = (rows) => rows.filter((row) => row.enabled).map((row) => row.moduleName);
      return Object.fromEntries(
        inventory.map(({ id, rows, broken }) => [id, broken ? null : enabled(rows)]),
      );
    },

    async presetOf({ sessionId }, signal) {
      const agent = ctx.agents.get(sessionId);
      if (agent) return currentPreset(agent);
      const found = await need("sessionController").projections({ sessionId }, signal);
      return found?.values.agentPreset;
    },

    async switchPreset({ sessionId, preset }) {
      const agent = host.agent(sessionId);
      // `recompose` swaps the plugins only in memory. The event makes that last beyond a restart.
      await need("agentPresets").recompose(agent.ctx, preset);
      agent.session.append("agent-preset/selected", { agentPreset: preset });
      await ctx.sessions.flush(agent.session);
      return currentPreset(agent);
    },

    spawn,
    create,
    unload,

    async interrupt({ sessions }) {
      const loaded = sessions.map((id) => ctx.agents.get(id)).filter(Boolean);
      await Promise.all(loaded.map(interrupt));
    },

    allowWriting({ team, roots }) {
      host.sandboxes.allowWriting(team, roots);
    },

    hide({ team, directories }) {
      host.sandboxes.hide(team, directories);
    },

    view({ sessionId }) {
      const { session } = host.agent(sessionId);
      const policy = host.sandboxes.policyOf(session);
      const rules = policy ? host.sandboxes.viewUnder(policy) : [];
      const writable = rules.filter(({ access }) => access === WRITE);
      const isProtected = ({ path, access }) =>
        access !== WRITE && writable.some((root) => isInside(root.path, path));
      return {
        root: host.sandboxes.confinementOf(session)?.root,
        hidden: Object.fromEntries(rules.map(({ path, access }) => [path, access === HIDDEN])),
        protected: rules.filter(isProtected).map(({ path }) => path),
      };
    },

    enclose: (parameters, signal) => enclose(host, parameters, signal),

    async confine({ sessionId, command }, signal) {
      const { session } = host.agent(sessionId);
      const policy = need("sandboxPolicy").resolve({ session, mode: "read-only" });
      return (await need("sandbox").confine(command, policy, signal)).argv;
    },

    async stop({ parentId, children }) {
      await need("subagents").drainChildren(host.agent(parentId), children);
    },
  };
}
