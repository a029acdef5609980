// The `agents` facet: presets, sandboxes and subagents.

import { firstPrompts } from "./first_prompts.mjs";
import { refusal } from "./host.mjs";
import { plainRoute } from "./models.mjs";
import { HIDDEN, isInside, WRITE } from "./views.mjs";

export function agents(host) {
  const { ctx, need } = host;
  const composed = (agent) => ctx.get("agentPresets")?.composedPreset(agent.ctx);

  // A spawn takes no sandbox, so it is set just before the child's first step. Unlike our other
  // listeners this one may throw: that fails the spawn, where going on would leave it too wide.
  const sandboxes = new Map();
  ctx.on("agent/created", ({ agent }) => {
    if (!sandboxes.has(agent.id)) return;
    const { mode, confinement } = sandboxes.get(agent.id);
    host.sandboxes.apply(agent.session, mode, confinement);
    const applied = need("sandboxPolicy").resolve({ session: agent.session });
    if (applied.mode !== mode || (confinement && applied.workspaceRoot !== confinement.root)) {
      throw refusal("sandbox-not-applied", `dsh did not apply the sandbox ${mode}.`);
    }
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
    sandboxes.set(childId, { mode: rights.sandbox, confinement });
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
          // Always named, or the child would resume on whatever preset its parent has by then.
          ...(rights.preset && { agentPreset: rights.preset }),
          ...(confinement && { cwd: confinement.directory }),
          maxDepth: limit && limit + extraDepth,
          agentOptions: plainRoute(rights.route),
        },
      });
      result.catch(() => {}); // Turn events tell how it ended.
      return messageId;
    } finally {
      sandboxes.delete(childId);
      openings.forgetHistory(childId);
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
      // A row with a condition may be on, and counting it errs towards asking.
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
