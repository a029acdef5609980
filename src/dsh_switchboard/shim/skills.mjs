// Implements host/skills.py: registers Switchboard's skills with dsh, and lists a session's skills.

// This places a skill that is always injected among the sections of the system prompt.
const SECTION_ORDER = 90;
const SOURCE = "runtime";
const PROVIDER = "switchboard";

const describe = ({ name, provider, description, invocation, content }) => ({
  name,
  provider,
  description,
  content,
  model: invocation?.modelInvocable ?? true,
  user: invocation?.userInvocable ?? true,
  ours: provider === PROVIDER,
});

export function skills(host) {
  const { ctx, need } = host;
  /** The version of each registered skill, and the fiber whose disposal unregisters it, by name. */
  const held = new Map();
  const viewOf = (sessionId) => {
    const agent = host.agent(sessionId);
    return { scope: agent, cwd: agent.session.header.cwd };
  };

  function register(scope, skill) {
    const { name, description, content, whenToUse, modelInvocable, userInvocable } = skill;
    scope.skills.register({
      name,
      description,
      content,
      ...(whenToUse && { whenToUse }),
      invocation: { modelInvocable, userInvocable },
      source: SOURCE,
      provider: PROVIDER,
    });
    if (!skill.alwaysInject) return;
    // With interpolation, a `{{x}}` in the text would fail every session's turn.
    const section = { order: SECTION_ORDER, text: content, interpolate: false };
    scope.systemPrompt.section({ name: `switchboard-skill:${name}`, ...section });
  }

  async function drop({ name }) {
    await held.get(name)?.fiber.dispose();
    held.delete(name);
  }

  return {
    held: () => Object.fromEntries([...held].map(([name, { version }]) => [name, version])),

    // Each skill is registered in a scope of its own, which waits for dsh's services if they are
    // still starting.
    async put({ skill, version }) {
      await drop(skill);
      const fiber = ctx.inject(["skills", "systemPrompt"], (scope) => register(scope, skill));
      held.set(skill.name, { fiber, version });
      await fiber.await?.();
    },

    drop,

    visible: async ({ sessionId }) => (await need("skills").list(viewOf(sessionId))).map(describe),

    async get({ sessionId, name }) {
      const skill = await need("skills").get(name, viewOf(sessionId));
      return skill && describe(skill);
    },
  };
}
