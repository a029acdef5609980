// Implements host/sessions.py, and sends the events by which Python follows each session's state.

import { isFromPerson, isSubagent, outcomeOf, parentOf, refusal, textOf } from "./host.mjs";
import { handleIn } from "./mail_state.mjs";

const LONGEST_LAST_WORDS = 16000;
/** The last words of a session that has a toolset are the result of its work. */
const LONGEST_RESULT = 65536;
const LONGEST_LABEL = 200;

/**
 * Shorten the assistant's last message of a turn. The cut is noted in the text, since Python may
 * send it as the answer to another session's question.
 */
function shortened(words, limit) {
  const kept = words.slice(0, limit).toWellFormed();
  const rest = words.length - kept.length;
  return rest ? `${kept}\n(${rest} more characters are left out. Ask for the rest.)` : kept;
}

export function sessions(host) {
  const { ctx, need, emit } = host;
  const archivedIds = () => ctx.get("workspaceRegistry")?.archivedSessionIds ?? [];
  /** The text of the assistant's latest message in each session's current turn. */
  const lastWords = new WeakMap();
  /** The handles of the mail that each session has read in its current turn. */
  const mailRead = new WeakMap();

  function describe(header, archived = new Set(archivedIds())) {
    const agent = ctx.agents.get(header.id);
    const title = agent
      ? (labelOf(agent.session) ?? ctx.get("sessionTitle")?.get(agent.session)?.title)
      : cachedTitle(header);
    return {
      id: header.id,
      createdAt: header.createdAt,
      cwd: header.cwd,
      directory: agent && host.directoryOf(agent.session),
      title,
      parent: parentOf(header),
      forkedFrom: isSubagent(header) ? undefined : header.parentSession,
      loaded: Boolean(agent),
      running: agent?.status === "running",
      archived: archived.has(header.id),
    };
  }

  function cachedTitle(header) {
    try {
      // Projections are values that dsh derives from a log. Its cache spares reading the log.
      return ctx.get("sessionProjectionCache")?.cachedSnapshot(header, ["title"])?.values.title;
    } catch {
      // An older dsh takes other arguments. The title then comes when the session is loaded.
      return undefined;
    }
  }

  /** Return the label that a subagent's parent gave it, which serves as its title. */
  function labelOf(session) {
    if (!parentOf(session.header)) return undefined;
    return ctx.get("sessionProjections")?.snapshot(session, ["subagent"]).values.subagent?.label;
  }

  function permissions({ sessionId }) {
    const presets = need("permissionPresets");
    return { current: presets.current(host.agent(sessionId).session), available: presets.names };
  }

  host.on("agent/created", ({ agent }) => {
    emit("SessionLoaded", { session: describe(agent.session.header) });
  });
  host.on("agent/disposed", ({ agent }) => emit("SessionUnloaded", { sessionId: agent.id }));
  host.on("agent/status", ({ agent, status }) => {
    emit("RunningChanged", { sessionId: agent.id, running: status === "running" });
  });
  host.on("agent/inbox/claimed", ({ agent, message }) => {
    if (isFromPerson(agent, message)) emit("PersonPrompted", { sessionId: agent.id });
  });
  host.on("session/event", (session, { type, data }) => {
    const sessionId = session.header.id;
    if (type === "session/title") {
      emit("TitleChanged", { sessionId, title: labelOf(session) ?? data.title });
    }
    if (type === "working-directory/change" && ctx.agents.get(sessionId)) {
      emit("DirectoryChanged", { sessionId, directory: data.cwd });
    }
    if (type === "assistant/message") lastWords.set(session, textOf(data.message));
    const handle = handleIn({ type, data });
    if (handle) mailRead.set(session, [...(mailRead.get(session) ?? []), handle]);
    if (type !== "turn/end") return;
    const limit = host.toolsets.has(session) ? LONGEST_RESULT : LONGEST_LAST_WORDS;
    emit("TurnEnded", {
      sessionId,
      outcome: outcomeOf(data.reason),
      error: data.reason?.error?.message,
      errorCode: data.reason?.error?.code,
      jobs: host.runningJobs(sessionId).map(({ label }) => label.slice(0, LONGEST_LABEL)),
      lastWords: shortened(lastWords.get(session) ?? "", limit) || undefined,
      at: Date.now(),
      read: mailRead.get(session),
      work: host.lastWork.get(session) ?? 0,
    });
    mailRead.delete(session);
    lastWords.delete(session);
  });
  /** The ids of the archived sessions that Python was last told of, joined by commas. */
  let announced = "";
  // A "domain" here is a section of dsh's own storage, such as the list of archived sessions.
  host.on("domain/changed", async () => {
    // dsh updates its list of archived sessions only after this event, so wait a moment.
    await new Promise(setImmediate);
    announceArchive();
  });
  function announceArchive() {
    const archived = archivedIds();
    if (archived.join() !== announced) emit("ArchiveChanged", { archived });
    announced = archived.join();
  }

  return {
    loaded: () => ctx.agents.list().map((agent) => describe(agent.session.header)),

    async stored() {
      const records = await need("sessionQuery").listSessions();
      const archived = new Set(archivedIds());
      return records.map(({ header }) => describe(header, archived));
    },

    exists: async ({ sessionId }) =>
      Boolean(ctx.agents.get(sessionId) ?? (await need("sessionPersistence").stat(sessionId))),

    async wake({ sessionId }, signal) {
      const controller = need("sessionController");
      // `resolveAgent` loads the session, and returns any error instead of throwing it.
      const { error } = await controller.resolveAgent(sessionId);
      if (error) throw refusal(error.code, error.message);
      const { values } = await controller.projections({ sessionId }, signal);
      return values.modelSelection?.next ?? {};
    },

    async setArchived({ sessionId, archived }) {
      const registry = need("workspaceRegistry");
      await (archived ? registry.archiveSession(sessionId) : registry.unarchiveSession(sessionId));
      announceArchive();
    },

    async workspaceAt({ path }) {
      const workspace = await need("workspaceRegistry").resolveByPath(path);
      return workspace && { id: workspace.id, title: workspace.title };
    },

    async create({ sessionId, cwd, workspaceId, preset }) {
      const created = await need("sessionController").create({
        sessionId,
        ...(workspaceId ? { workspaceId } : { cwd }),
        ...(preset && { agentPreset: preset }),
      });
      return describe(host.agent(created.sessionId).session.header);
    },

    async rename({ sessionId, title }) {
      await need("sessionController").rename({ sessionId, title });
    },

    async pin({ sessionId }) {
      await need("workspaceRegistry").pinSession(sessionId);
    },

    permissions,

    setPermission({ sessionId, preset }) {
      need("permissionPresets").set(host.agent(sessionId).session, preset);
      return permissions({ sessionId });
    },
  };
}
