// The `mail` facet: hands letters to sessions, each at most once.

import { handleIn, mailStates } from "./mail_state.mjs";

// Internal to dsh, but the only way to resume a subagent with a message that is not the user's.
const DELIVER_PROMPT = Symbol.for("dsh.subagent.deliverPrompt");
const NOT_NOW = ["ACTIVATION_LIMIT_REACHED", "ACTIVATION_CLOSING", "PARENT_UNAVAILABLE"];

// A missing role, or the kind `plugin`, corrupts the session. `user` carries a person's authority.
const messageOf = ({ id, text, wakes, caps, givesWork }) => ({
  id,
  role: "user",
  content: [{ type: "text", text }],
  source: { kind: "team-message", switchboardId: id, ...(wakes && { caps, givesWork }) },
});

const isLost = (fate) => fate === "missing" || fate === "stopped";
const all = (letters, fate) => Object.fromEntries(letters.map(({ id }) => [id, fate]));
const fatesOf = (handles, fate) => Object.fromEntries(handles.map((it) => [it, fate(it)]));

export function mail(host) {
  const { ctx } = host;

  /** dsh claims an archived session's mail and then drops it. */
  function isBarred(sessionId, parentId) {
    const archived = ctx.get("workspaceRegistry")?.archivedSessionIds ?? [];
    const line = [sessionId, ...host.lineage(parentId ?? sessionId)];
    return line.some((id) => archived.includes(id));
  }
  const stateOf = mailStates(host, isBarred);

  async function look(sessionId, handles) {
    const agent = ctx.agents.get(sessionId);
    if (agent) return fatesOf(handles, (handle) => stateOf(agent).fate(handle));
    if (!handles.length) return {};
    const read = await host.withLog(sessionId, (events) => new Set(events.map(handleIn)));
    return fatesOf(handles, (handle) => (read.has(handle) ? "read" : "missing"));
  }

  /** No `await` in here: a turn must not slip between the check and the hand-over. */
  function put(agent, letters) {
    const lacking = letters.filter(
      ({ id }) => !["read", "waiting"].includes(stateOf(agent).fate(id)),
    );
    // An idle session starts at the first letter that wakes it, so only the last one does.
    const waker = lacking.findLast((letter) => letter.wakes);
    for (const letter of lacking) {
      const target = letter.mode === "followup" ? "next-turn" : "next-step";
      agent.send(messageOf(letter), target, letter === waker);
    }
    if (lacking.some((letter) => letter.resumesGoal)) resumeGoal(agent);
  }

  const resumeGoal = host.guarded("goal", (agent) => {
    const goal = ctx.get("goals")?.get(agent);
    if (goal?.phase !== "active" || goal.activation === "armed") return;
    ctx.get("goals").resume(agent, { id: goal.id, revision: goal.revision });
  });

  /** dsh disposes of an idle subagent, and only its own delivery call can bring one back. */
  async function resume(parentId, sessionId, letter, signal) {
    const [subagents, parent] = [host.need("subagents"), host.agent(parentId)];
    if (!subagents[DELIVER_PROMPT]) {
      const nudge = [{ type: "text", text: "You have mail." }];
      return subagents.sendMessage(parent, sessionId, nudge, { signal });
    }
    const { content, source } = messageOf(letter);
    const delivery = letter.mode === "followup" ? "queue" : "steer";
    await subagents[DELIVER_PROMPT](parent, sessionId, content, source, signal, delivery);
  }

  async function deliver({ sessionId, parentId, earlier, letters }, signal) {
    const handles = [...earlier, ...letters.map(({ id }) => id)];
    const current = () => ctx.agents.get(sessionId);
    const before = current()
      ? fatesOf(earlier, (handle) => stateOf(current()).fate(handle))
      : await look(sessionId, earlier);
    if (Object.values(before).some(isLost))
      return { ...all(letters, "missing"), ...(await flushed(sessionId, before)) };
    if (!letters.length) return flushed(sessionId, before);
    const refused = { ...before, ...all(letters, "refused") };
    if (isBarred(sessionId, parentId)) return flushed(sessionId, refused);

    if (parentId && current()?.status !== "running") {
      const [first] = letters;
      const starts = letters.some((letter) => letter.wakes && (letter.resumes || current()));
      if (!starts || !ctx.agents.get(parentId)) return flushed(sessionId, refused);
      try {
        if (!current() || stateOf(current()).fate(first.id) !== "read") {
          await resume(parentId, sessionId, first, signal);
        }
      } catch (error) {
        if (NOT_NOW.includes(error.code)) return flushed(sessionId, refused);
        throw error;
      }
    } else if (!current()) return refused;

    if (current()) put(current(), letters);
    return flushed(sessionId, await look(sessionId, handles));
  }

  async function flushed(sessionId, fates) {
    const agent = ctx.agents.get(sessionId);
    if (agent) await ctx.sessions.flush(agent.session);
    return fates;
  }

  async function recall({ sessionId, handles, batch }) {
    const state = stateOf(host.agent(sessionId));
    state.takeBack();
    state.inTransit.add(batch);
    return flushed(sessionId, await look(sessionId, handles));
  }

  return { deliver, recall };
}
