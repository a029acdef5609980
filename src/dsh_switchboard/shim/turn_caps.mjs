// Tracks the spending caps that are carried into a turn.
//
// When a session under a cap sends mail, starts a subagent or leaves a job running, the turn that
// this starts elsewhere or later counts against the same cap. Otherwise a session could escape its
// cap by handing its work on. These carried caps apply on top of the caps on the turn's own
// session.

import { isFromPerson, parentOf, textOf } from "./host.mjs";

/**
 * The kinds of dsh's own messages that give a session something new to do: a prompt, an agent's
 * message, the end of a subagent or of a job, a scheduled prompt, and the next round of a goal.
 */
const STARTERS = ["user", "agent-message", "subagent-settled", "tool-jobs", "schedule", "goal"];

const union = (groups) => [...new Set(groups.flat())].sort();

/** What is known of one loaded session. */
class SessionState {
  /** Whether a turn is under way. */
  isOpen = false;
  /** Whether the last step called a tool. If not, only a new message keeps the turn going. */
  calledTool = false;
  /**
   * The caps of each of dsh's own messages in the inbox, by id. Our mail has its caps in `source`.
   */
  messages = new Map();
  /** The kind and the caps of each job that was started under carried caps, by job id. */
  jobs = new Map();
}

export class TurnCaps {
  #host;
  #orders;
  #sessions = new WeakMap();
  /**
   * The carried caps of each session's latest turn, by session id. They outlive the session, since
   * a subagent's parent hears of its result only after it has been unloaded.
   */
  latest = new Map();

  constructor(host, orders) {
    this.#host = host;
    this.#orders = orders;
  }

  /** Return the carried caps of a session's open turn. */
  of(agent) {
    if (!agent || !this.#stateOf(agent).isOpen) return [];
    return this.latest.get(agent.id) ?? [];
  }

  /** Return the caps of the work that a message starts, or undefined if it starts no work. */
  ofMessage(agent, { id, source }) {
    return source.caps ?? this.#stateOf(agent).messages.get(id);
  }

  /**
   * Set a turn's caps from the messages that are about to enter one of its steps.
   *
   * A person's prompt clears the caps. Messages that start the turn, or keep it from ending, bring
   * their own. In the middle of a turn, the caps change only for mail that assigns work. Such mail
   * keeps its caps even when it enters together with a person's prompt. `step` counts from 1.
   */
  enter(agent, messages, step) {
    const capsOf = (message) => this.ofMessage(agent, message);
    const starters = messages.filter(capsOf);
    const work = starters.filter(({ source }) => source.givesWork);
    const wouldHaveEnded = !this.#stateOf(agent).calledTool;
    if (messages.some((message) => isFromPerson(agent, message))) {
      this.put(agent, union(work.map(capsOf)));
    } else if (step === 1 || (wouldHaveEnded && starters.length)) {
      this.put(agent, union(starters.map(capsOf)));
    } else if (work.length) this.put(agent, union(work.map(capsOf)));
  }

  /** Set the carried caps of a session's turn, and tell Python if they have changed. */
  put(agent, caps) {
    this.#stateOf(agent).isOpen = true;
    if (String(caps) === String(this.latest.get(agent.id) ?? [])) return;
    if (caps.length) this.latest.set(agent.id, caps);
    else this.latest.delete(agent.id);
    this.#host.emit("TurnCapsChanged", { sessionId: agent.id, caps });
  }

  /** Forget the caps from before a session was unloaded, since its next turn brings its own. */
  noteLoaded(agent) {
    this.latest.delete(agent.id);
  }

  /** Work out the caps of one of dsh's own messages, as it enters the inbox. */
  noteMessage(agent, message) {
    const { messages } = this.#stateOf(agent);
    if (!STARTERS.includes(message.source.kind) || messages.has(message.id)) return;
    const own = this.#orders.capsOn(this.#host.lineage(agent.id));
    // The session's own caps apply anyway, so they do not count as carried.
    const caps = this.#capsBehind(agent, message).filter((id) => !own.includes(id));
    messages.set(message.id, union([caps]));
  }

  noteEvent(session, { type, data }) {
    const agent = { id: session.header.id, session };
    const state = this.#stateOf(agent);
    if (type === "step/start") state.calledTool = false;
    if (type === "tool/call") state.calledTool = true;
    if (type === "turn/end") state.isOpen = false;
    if (type === "user/message") state.messages.delete(data.id);
    if (type === "job/registered" && this.of(agent).length) {
      state.jobs.set(data.jobId, { kind: data.kind, caps: this.of(agent) });
    }
    // dsh sends the notice of a job's end right after this event, and that notice still needs the
    // caps.
    if (type === "job/settled") setImmediate(() => state.jobs.delete(data.jobId));
  }

  /** Return the caps of whatever caused a message: its sender, a job, or a spawning parent. */
  #capsBehind(agent, message) {
    const { kind, senderSessionId } = message.source;
    if (senderSessionId) {
      const own = this.#orders.capsOn(this.#host.lineage(senderSessionId));
      return [...own, ...(this.latest.get(senderSessionId) ?? [])];
    }
    if (kind === "tool-jobs") {
      // The notice of a job's end names the job only in its text.
      const endedJobs = [...this.#stateOf(agent).jobs].filter(([id]) =>
        textOf(message).includes(id),
      );
      return endedJobs.flatMap(([, { caps }]) => caps);
    }
    // A "user" message that is not the person's is the task with which a subagent was spawned.
    const isSpawn = kind === "user" && !isFromPerson(agent, message);
    if (!isSpawn) return [];
    const parent = this.#host.ctx.agents.get(parentOf(agent.session.header));
    if (!parent) return [];
    // A workflow is a job that runs a script of subagents. It can spawn one after the turn that
    // started the workflow has ended, so its caps count too.
    const workflows = [...this.#stateOf(parent).jobs.values()].filter(
      (it) => it.kind === "workflow",
    );
    return [...this.of(parent), ...workflows.flatMap(({ caps }) => caps)];
  }

  #stateOf({ session }) {
    if (!this.#sessions.has(session)) this.#sessions.set(session, new SessionState());
    return this.#sessions.get(session);
  }
}
