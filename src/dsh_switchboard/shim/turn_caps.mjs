// Tracks the spending caps that are carried into a turn.
//
// When a session under a cap sends mail, starts a subagent or leaves a job running, the turn that
// this starts elsewhere or later counts against the same cap. Otherwise a session could escape its
// cap by handing its work on. These carried caps apply on top of the caps on the turn's own
// session.

import { isFromPerson, parentOf, textOf } from "./host.mjs";

/** The kinds of dsh's own messages that give a session something new to do. */
const STARTERS = ["user", "agent-message", "subagent-settled", "tool-jobs", "schedule", "goal"];

const union = (groups) => [...new Set(groups.flat())].sort();

/** What is known of one loaded session. */
class Turns {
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
    if (!agent || !this.#turns(agent).isOpen) return [];
    return this.latest.get(agent.id) ?? [];
  }

  /** Return the caps of the work that a message starts, or undefined if it starts no work. */
  ofMessage(agent, { id, source }) {
    return source.caps ?? this.#turns(agent).messages.get(id);
  }

  /**
   * Set a turn's caps from the messages that are about to enter one of its steps.
   *
   * A person's prompt clears the caps. Messages that start the turn, or keep it from ending, bring
   * their own. In the middle of a turn, the caps change only for mail that assigns work, whose caps
   * also hold beside a person's prompt.
   */
  enter(agent, messages, step) {
    const capsOf = (message) => this.ofMessage(agent, message);
    const starters = messages.filter(capsOf);
    const work = starters.filter(({ source }) => source.givesWork);
    const wouldHaveEnded = !this.#turns(agent).calledTool;
    if (messages.some((message) => isFromPerson(agent, message))) {
      this.put(agent, union(work.map(capsOf)));
    } else if (step === 1 || (wouldHaveEnded && starters.length)) {
      this.put(agent, union(starters.map(capsOf)));
    } else if (work.length) this.put(agent, union(work.map(capsOf)));
  }

  /** Set the carried caps of a session's turn, and tell Python if they have changed. */
  put(agent, caps) {
    this.#turns(agent).isOpen = true;
    if (String(caps) === String(this.latest.get(agent.id) ?? [])) return;
    if (caps.length) this.latest.set(agent.id, caps);
    else this.latest.delete(agent.id);
    this.#host.emit("TurnCapsChanged", { sessionId: agent.id, caps });
  }

  noteLoaded(agent) {
    this.latest.delete(agent.id);
  }

  /** Work out the caps of one of dsh's own messages, as it enters the inbox. */
  noteMessage(agent, message) {
    const { messages } = this.#turns(agent);
    if (!STARTERS.includes(message.source.kind) || messages.has(message.id)) return;
    const own = this.#orders.capsOn(this.#host.lineage(agent.id));
    const caps = this.#capsBehind(agent, message).filter((id) => !own.includes(id));
    messages.set(message.id, union([caps]));
  }

  noteEvent(session, { type, data }) {
    const agent = { id: session.header.id, session };
    const turns = this.#turns(agent);
    if (type === "step/start") turns.calledTool = false;
    if (type === "tool/call") turns.calledTool = true;
    if (type === "turn/end") turns.isOpen = false;
    if (type === "user/message") turns.messages.delete(data.id);
    if (type === "job/registered" && this.of(agent).length) {
      turns.jobs.set(data.jobId, { kind: data.kind, caps: this.of(agent) });
    }
    // dsh sends the notice of a job's end right after this event, and that notice still needs the
    // caps.
    if (type === "job/settled") setImmediate(() => turns.jobs.delete(data.jobId));
  }

  /** Return the caps of whatever caused a message: its sender, a job, or a spawning parent. */
  #capsBehind(agent, message) {
    const { kind, senderSessionId } = message.source;
    if (senderSessionId) {
      const own = this.#orders.capsOn(this.#host.lineage(senderSessionId));
      return [...own, ...(this.latest.get(senderSessionId) ?? [])];
    }
    if (kind === "tool-jobs") {
      const named = [...this.#turns(agent).jobs].filter(([id]) => textOf(message).includes(id));
      return named.flatMap(([, { caps }]) => caps);
    }
    const isSpawn = kind === "user" && !isFromPerson(agent, message);
    if (!isSpawn) return [];
    const parent = this.#host.ctx.agents.get(parentOf(agent.session.header));
    if (!parent) return [];
    // A workflow in the background starts agents after the turn that started it has ended.
    const workflows = [...this.#turns(parent).jobs.values()].filter((it) => it.kind === "workflow");
    return [...this.of(parent), ...workflows.flatMap(({ caps }) => caps)];
  }

  #turns({ session }) {
    if (!this.#sessions.has(session)) this.#sessions.set(session, new Turns());
    return this.#sessions.get(session);
  }
}
