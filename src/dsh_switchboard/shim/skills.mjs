// Implements host/skills.py: registers Switchboard's skills with dsh, and lists a session's skills.

// A skill with `alwaysInject` is a section of the system prompt, and dsh sorts those by number.
const SECTION_ORDER = 90;
/** dsh's word for a skill that a plugin registers, as opposed to one that it finds in a folder. */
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
  /** Each registered skill's `version` and `fiber`, by name. A fiber is dsh's handle to undo it. */
  const registered = new Map();
  /** Return the options with which dsh looks up the skills that one session has. */
  const lookupFor = (sessionId) => {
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
    await registered.get(name)?.fiber.dispose();
    registered.delete(name);
  }

  return {
    held: () => Object.fromEntries([...registered].map(([name, { version }]) => [name, version])),

    // `inject` waits for these services if they are still starting. It also gives each skill a
    // fiber of its own, so that one skill can be unregistered without the others.
    async put({ skill, version }) {
      await drop(skill);
      const fiber = ctx.inject(["skills", "systemPrompt"], (scope) => register(scope, skill));
      registered.set(skill.name, { fiber, version });
      await fiber.await?.();
    },

    drop,

    visible: async ({ sessionId }) =>
      (await need("skills").list(lookupFor(sessionId))).map(describe),

    async get({ sessionId, name }) {
      const skill = await need("skills").get(name, lookupFor(sessionId));
      return skill && describe(skill);
    },
  };
}
