// Implements host/mail.py: hands each letter to its session at most once.
//
// A letter is a message in the form that Python hands over. Its fate is where it is now: "read",
// "waiting" in the inbox, "missing" (never handed over, or dropped at an exit), "stopped" (dropped
// when the turn failed or the person stopped it), "removed" by the person, or "refused" for now.

import { handleIn, mailStates } from "./mail_state.mjs";

// This method is internal to dsh, but is the only way to resume a subagent with a message that is
// not the user's.
const DELIVER_PROMPT = Symbol.for("dsh.subagent.deliverPrompt");
// These are dsh's error codes for a subagent that cannot be resumed now, but may be later.
const NOT_NOW = ["ACTIVATION_LIMIT_REACHED", "ACTIVATION_CLOSING", "PARENT_UNAVAILABLE"];

// Turn a letter into a message for dsh. A missing role, or the source kind `plugin`, would corrupt
// the session. The source kind `user` would give the message a person's authority.
const messageOf = ({ id, text, wakes, caps, givesWork }) => ({
  id,
  role: "user",
  content: [{ type: "text", text }],
  source: { kind: "team-message", switchboardId: id, ...(wakes && { caps, givesWork }) },
});

const isLost = (fate) => fate === "missing" || fate === "stopped";
const withFate = (letters, fate) => Object.fromEntries(letters.map(({ id }) => [id, fate]));
const fatesOf = (handles, fate) => Object.fromEntries(handles.map((it) => [it, fate(it)]));

export function mail(host) {
  const { ctx } = host;

  /** Return whether the session or an ancestor is archived. dsh would take its mail and drop it. */
  function isArchived(sessionId, parentId) {
    const archived = ctx.get("workspaceRegistry")?.archivedSessionIds ?? [];
    const lineage = [sessionId, ...host.lineage(parentId ?? sessionId)];
    return lineage.some((id) => archived.includes(id));
  }
  const stateOf = mailStates(host, isArchived);

  /** Return the fate of each handle. A session that is not loaded has only its log to go by. */
  async function lookUp(sessionId, handles) {
    const agent = ctx.agents.get(sessionId);
    if (agent) return fatesOf(handles, (handle) => stateOf(agent).fate(handle));
    if (!handles.length) return {};
    const read = await host.withLog(sessionId, (events) => new Set(events.map(handleIn)));
    return fatesOf(handles, (handle) => (read.has(handle) ? "read" : "missing"));
  }

  /**
   * Put the letters that a session lacks in its inbox. This must not `await`, or a turn could slip
   * between the check and the hand-over.
   */
  function put(agent, letters) {
    const lacking = letters.filter(
      ({ id }) => !["read", "waiting"].includes(stateOf(agent).fate(id)),
    );
    // An idle session starts at the first letter that wakes it. Only the last is allowed to, so
    // that the turn sees the earlier ones too.
    const waker = lacking.findLast((letter) => letter.wakes);
    for (const letter of lacking) {
      const target = letter.mode === "followup" ? "next-turn" : "next-step";
      agent.send(messageOf(letter), target, letter === waker);
    }
    if (lacking.some((letter) => letter.resumesGoal)) resumeGoal(agent);
  }

  // A goal is an aim for which dsh keeps starting turns while the goal is "armed". After a restart
  // of dsh, an unfinished goal is still "active" but is no longer armed.
  const resumeGoal = host.guarded("goal", (agent) => {
    const goal = ctx.get("goals")?.get(agent);
    if (goal?.phase !== "active" || goal.activation === "armed") return;
    ctx.get("goals").resume(agent, { id: goal.id, revision: goal.revision });
  });

  /** Bring back an idle subagent, which dsh has unloaded, by delivering a letter through dsh. */
  async function resume(parentId, sessionId, letter, signal) {
    const subagents = host.need("subagents");
    const parent = host.agent(parentId);
    if (!subagents[DELIVER_PROMPT]) {
      // Without the internal method, a short message loads the subagent, and `put` adds the mail.
      const nudge = [{ type: "text", text: "You have mail." }];
      return subagents.sendMessage(parent, sessionId, nudge, { signal });
    }
    const { content, source } = messageOf(letter);
    // In dsh's words, "queue" waits for a new turn, and "steer" joins the next step.
    const delivery = letter.mode === "followup" ? "queue" : "steer";
    await subagents[DELIVER_PROMPT](parent, sessionId, content, source, signal, delivery);
  }

  /** Hand over letters. `earlier` has the handles of mail that was handed over but not yet read. */
  async function deliver({ sessionId, parentId, earlier, letters }, signal) {
    const handles = [...earlier, ...letters.map(({ id }) => id)];
    const loadedAgent = () => ctx.agents.get(sessionId);
    const earlierFates = loadedAgent()
      ? fatesOf(earlier, (handle) => stateOf(loadedAgent()).fate(handle))
      : await lookUp(sessionId, earlier);
    if (Object.values(earlierFates).some(isLost)) {
      // The lost mail must go first, so nothing new is handed over.
      return { ...withFate(letters, "missing"), ...(await afterFlush(sessionId, earlierFates)) };
    }
    if (!letters.length) return afterFlush(sessionId, earlierFates);
    const refused = { ...earlierFates, ...withFate(letters, "refused") };
    if (isArchived(sessionId, parentId)) return afterFlush(sessionId, refused);

    // A subagent that is not running takes mail only with a letter that starts a turn.
    if (parentId && loadedAgent()?.status !== "running") {
      const [first] = letters;
      // `resumes` allows a letter to load the subagent again, which also needs its parent loaded.
      const startsTurn = letters.some(
        (letter) => letter.wakes && (letter.resumes || loadedAgent()),
      );
      if (!startsTurn || !ctx.agents.get(parentId)) return afterFlush(sessionId, refused);
      try {
        if (!loadedAgent() || stateOf(loadedAgent()).fate(first.id) !== "read") {
          await resume(parentId, sessionId, first, signal);
        }
      } catch (error) {
        if (NOT_NOW.includes(error.code)) return afterFlush(sessionId, refused);
        throw error;
      }
    } else if (!loadedAgent()) return refused;

    if (loadedAgent()) put(loadedAgent(), letters);
    return afterFlush(sessionId, await lookUp(sessionId, handles));
  }

  /** Return the fates once the session's log is on disk, so that "read" survives a crash. */
  async function afterFlush(sessionId, fates) {
    const agent = ctx.agents.get(sessionId);
    if (agent) await ctx.sessions.flush(agent.session);
    return fates;
  }

  /** Take mail out of the inbox, since a tool's result will carry it under the handle `batch`. */
  async function recall({ sessionId, handles, batch }) {
    const state = stateOf(host.agent(sessionId));
    state.takeBack();
    state.inTransit.add(batch);
    return afterFlush(sessionId, await lookUp(sessionId, handles));
  }

  return { deliver, recall };
}
