// Implements `host/agents.py`: reading and changing agents' rights, and starting and stopping them.

import { firstPrompts } from "./first_prompts.mjs";
import { parentOf, refusal } from "./host.mjs";
import { plainRoute } from "./models.mjs";
import { HIDDEN, isInside, WRITE } from "./views.mjs";

/** The kinds of message with which dsh wakes a session when its subagent or its job has ended. */
const ENDINGS = ["subagent-settled", "tool-jobs"];
const JOB_END_MS = 5000;

export function agents(host) {
  const { ctx, need } = host;
  const composed = (agent) => ctx.get("agentPresets")?.composedPreset(agent.ctx);

  function applySandbox({ session }, { rights, confinement }) {
    host.sandboxes.apply(session, rights.sandbox, confinement);
    const applied = need("sandboxPolicy").resolve({ session });
    const isConfined = !confinement || applied.workspaceRoot === confinement.root;
    if (applied.mode !== rights.sandbox || !isConfined) {
      throw refusal("sandbox-not-applied", `dsh did not apply the sandbox ${rights.sandbox}.`);
    }
  }

  // dsh's spawn takes no sandbox, so that is set just before the subagent's first step. Unlike our
  // other listeners this one may throw, which fails the spawn and so leaves no agent unconfined.
  const spawning = new Map();
  ctx.on("agent/created", ({ agent }) => {
    if (spawning.has(agent.id)) applySandbox(agent, spawning.get(agent.id));
  });

  const openings = firstPrompts(host);

  async function spawn({ parentId, child, extraDepth }, signal) {
    const { id: childId, label, prompt, rights, reports, confinement } = child;
    const subagents = need("subagents");
    if (!subagents.startActivation) {
      throw refusal("api-unavailable", "This dsh is too old to start subagents for a plugin.");
    }
    const limit = subagents.resolveMaxDepth();
    const provider = await openings.prepare(child);
    spawning.set(childId, child);
    try {
      const { messageId, result } = await subagents.startActivation({
        provider,
        label,
        childId,
        signal,
        delivery: reports ? "parent" : "caller",
        request: {
          parent: host.agent(parentId),
          prompt: [{ type: "text", text: prompt }],
          // Without a preset of its own, it would resume on whichever its parent has by then.
          ...(rights.preset && { agentPreset: rights.preset }),
          ...(confinement && { cwd: confinement.directory }),
          maxDepth: limit && limit + extraDepth,
          agentOptions: plainRoute(rights.route),
        },
      });
      result.catch(() => {}); // Turn events tell how it ended.
      return messageId;
    } finally {
      spawning.delete(childId);
      openings.forgetHistory(childId);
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
    await ctx.sessions.flush(agent.session);
  }

  /** End all that a top-level session is doing. Its unread mail goes out again afterwards. */
  async function interrupt(agent) {
    // Ending its subagents and jobs would otherwise wake the session again.
    const send = agent.send;
    agent.send = (message, ...rest) => {
      if (!ENDINGS.includes(message?.source?.kind)) send.call(agent, message, ...rest);
    };
    try {
      agent.cancel({ kind: "hook", reason: "Interrupted by Switchboard" }, { keepInbox: true });
      const children = ctx.agents.list().filter((it) => parentOf(it.session.header) === agent.id);
      await ctx.get("subagents")?.drainChildren(
        agent,
        children.map(({ id }) => id),
      );
      await agent.whenIdle();
      for (const { id } of host.runningJobs(agent.id)) {
        need("jobs").kill(id, agent.id, "interrupted");
        await need("jobs").wait(id, JOB_END_MS, agent.id);
      }
      await new Promise(setImmediate); // dsh announces a job's end a moment after it.
    } finally {
      agent.send = send;
    }
  }

  return {
    rights({ sessionId }) {
      const agent = host.agent(sessionId);
      return {
        route: agent.session.requestHeader()?.config ?? agent.options,
        preset: composed(agent),
        sandbox: need("sandboxPolicy").resolve({ session: agent.session }).mode,
      };
    },

    isPlanning({ sessionId }) {
      const { session } = host.agent(sessionId);
      const plan = ctx.get("sessionProjections")?.snapshot(session, ["plan"]).values.plan;
      return Boolean(plan?.active || plan?.pending);
    },

    async presets() {
      const inventory = await need("agentPresets").compositionInventory();
      // A plugin with a condition counts as enabled, which errs towards asking the person.
      const enabled = (rows) => rows.filter((row) => row.enabled).map((row) => row.moduleName);
      return Object.fromEntries(
        inventory.map(({ id, rows, broken }) => [id, broken ? null : enabled(rows)]),
      );
    },

    async presetOf({ sessionId }, signal) {
      const agent = ctx.agents.get(sessionId);
      if (agent) return composed(agent);
      const found = await need("sessionController").projections({ sessionId }, signal);
      return found?.values.agentPreset;
    },

    async switchPreset({ sessionId, preset }) {
      const agent = host.agent(sessionId);
      await need("agentPresets").recompose(agent.ctx, preset);
      agent.session.append("agent-preset/selected", { agentPreset: preset });
      await ctx.sessions.flush(agent.session);
      return composed(agent);
    },

    spawn,
    create,

    async interrupt({ sessions }) {
      const loaded = sessions.map((id) => ctx.agents.get(id)).filter(Boolean);
      await Promise.all(loaded.map(interrupt));
    },

    allowWriting({ team, roots }) {
      host.sandboxes.allowWriting(team, roots);
    },

    view({ sessionId }) {
      const { session } = host.agent(sessionId);
      const policy = host.sandboxes.policyOf(session);
      const rules = policy ? host.sandboxes.viewUnder(policy) : [];
      const roots = rules.filter(({ access }) => access === WRITE);
      const isInWritable = ({ path, access }) =>
        access !== WRITE && roots.some((root) => isInside(root.path, path));
      return {
        root: host.sandboxes.confinementOf(session)?.root,
        hidden: Object.fromEntries(rules.map(({ path, access }) => [path, access === HIDDEN])),
        protected: rules.filter(isInWritable).map(({ path }) => path),
      };
    },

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
