// Implements host/dialogs.py: asks the person a yes-or-no question.
// It uses dsh's approval dialog if it can, and otherwise a question in the top-level session.

/** Python's `Answer` for each outcome of dsh's approval dialog. */
const ANSWERS = { "allowed-once": "allowed", rejected: "denied" };

export function dialogs(host) {
  async function ask({ sessionId, tool, callId, wording }, signal) {
    const { text, yes, no, byLanguage } = wording;
    const agent = host.agent(sessionId);
    if (host.toolsets.has(agent.session)) return "denied"; // Nobody watches such a session.
    const approval = host.ctx.get("approval");
    // A dsh that lacks `effectivePolicy` can only say which policy was set on the session itself.
    const policy =
      approval?.effectivePolicy?.(agent.session) ?? approval?.overrideOf(agent.session);
    // Subagents and sessions with full access have the policy `never`, under which dsh refuses an
    // approval without asking anyone.
    if (approval && callId && policy !== "never") {
      const outcome = await approval.request({
        agent,
        toolName: tool,
        callId,
        reason: byLanguage.en,
        displayReason: byLanguage,
        signal,
      });
      return ANSWERS[outcome] ?? "unanswered";
    }
    const topLevelId = host.lineage(sessionId).at(-1);
    const { answers } = await host.need("userQuestions").ask({
      agent: host.agent(topLevelId),
      questions: [{ id: "switchboard", question: text, options: [{ label: yes }, { label: no }] }],
      signal,
    });
    return { [yes]: "allowed", [no]: "denied" }[answers[0]?.selected[0]] ?? "unanswered";
  }
  return { ask };
}
