// The `dialogs` facet: puts a question to the person, wherever dsh can show one.

const [ALLOW, DENY] = ["Allow", "Deny"];
const ANSWERS = {
  "allowed-once": "allowed",
  rejected: "denied",
  [ALLOW]: "allowed",
  [DENY]: "denied",
};

export function dialogs(host) {
  async function ask({ sessionId, tool, callId, text }, signal) {
    const agent = host.agent(sessionId);
    const approval = host.ctx.get("approval");
    const policy =
      approval?.effectivePolicy?.(agent.session) ?? approval?.overrideOf(agent.session);
    // Under `never` (subagents, full access) dsh says no by itself, and nobody would be asked.
    if (approval && callId && policy !== "never") {
      const outcome = await approval.request({
        agent,
        toolName: tool,
        callId,
        reason: text,
        signal,
      });
      return ANSWERS[outcome] ?? "unanswered";
    }
    const { answers } = await host.need("userQuestions").ask({
      agent: host.agent(host.lineage(sessionId).at(-1)),
      questions: [
        { id: "switchboard", question: text, options: [{ label: ALLOW }, { label: DENY }] },
      ],
      signal,
    });
    return ANSWERS[answers[0]?.selected[0]] ?? "unanswered";
  }
  return { ask };
}
