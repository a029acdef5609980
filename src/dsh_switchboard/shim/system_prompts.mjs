// Applies `NewAgent.instructions` of host/agents.py: it ends a session's system prompt with the
// repository's instructions, and then with ours.
//
// dsh sends a repository's AGENTS.md as a message after the first prompt, where no other session
// can share it in the provider's cache. Putting that message first would not be enough: Anthropic
// caches only up to a marked place, and dsh marks the tools, the system prompt and the last message.
//
// Both texts are kept in the session's own log, so they hold after a restart.

import { textOf } from "./host.mjs";

const SECTION = "switchboard:instructions";
const POINTER =
  "<system-reminder>The workspace instructions are in the system prompt.</system-reminder>";

/** Return whether a message has all of the instructions that dsh has found in the workspace. */
const isBaseline = ({ source }) => source.kind === "agent-instructions" && source.baseline;

/** Return a message that stands for one whose text has moved, so that dsh does not send it again. */
const pointerTo = (message) => ({
  ...message,
  content: [{ type: "text", text: POINTER }],
  source: { ...message.source, movedText: textOf(message) },
});

export function systemPrompts(host) {
  /** Have an agent's system prompt end with `ours`. `moved` is the repository's text, if known. */
  function extend(agent, ours, moved) {
    let section;
    const whole = () => [moved, ours].filter(Boolean).join("\n\n");
    agent.ctx.on("system-prompt/assemble", async (_assembly, _context, next) => {
      const prompt = await next();
      section = { name: SECTION, text: whole(), interpolate: false };
      return { ...prompt, sections: [...prompt.sections, section] };
    });
    // dsh assembles a step's prompt before this hook, and renders it afterwards. So the section
    // can still be changed here, where the repository's instructions first appear.
    agent.ctx.on(
      "agent/pre-step",
      async (step, next) => {
        const decision = await next();
        const baseline = step.agent === agent && decision.messages?.find(isBaseline);
        if (!baseline) return decision;
        const pointer = baseline.source.movedText ? baseline : pointerTo(baseline);
        moved = pointer.source.movedText;
        section.text = whole();
        const messages = decision.messages.map((each) => (each === baseline ? pointer : each));
        return { ...decision, messages };
      },
      { prepend: true },
    );
  }

  host.on("agent/created", ({ agent }) => {
    const events = agent.session.snapshotEvents();
    const given = events.find(({ type, data }) => type === "sandbox/mode" && data.instructions);
    if (!given) return;
    const last = events.findLast(({ type, data }) => type === "user/message" && isBaseline(data));
    extend(agent, given.data.instructions, last?.data.source.movedText);
  });

  return {
    /** Give a new agent its instructions. dsh's log takes no new kind of event, so one is reused. */
    apply(agent, { instructions, rights }) {
      agent.session.append("sandbox/mode", { mode: rights.sandbox, instructions });
      extend(agent, instructions);
    },
  };
}
