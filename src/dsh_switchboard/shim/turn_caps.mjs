// Which caps each turn is under because of who started it, beyond those of its own session.

import { isFromPerson, parentOf, textOf } from "./host.mjs";

/** The kinds of dsh's own messages that give a session something new to do. */
const STARTERS = ["user", "agent-message", "subagent-settled", "tool-jobs", "schedule", "goal"];

const union = (groups) => [...new Set(groups.flat())].sort();

/** What is known of one loaded session. */
class Turns {
  isOpen = false;
  /** Whether its last step called a tool. If not, only a new message keeps the turn going. */
  calledTool = false;
  /** By id, the caps of dsh's own messages in its inbox. Our mail has its caps in its `source`. */
  messages = new Map();
  /** By id, the kind and the caps of the jobs that it started under carried caps. */
  jobs = new Map();
}

export class TurnCaps {
  #host;
  #orders;
  #sessions = new WeakMap();
  /** By session id, if its latest turn had any. A subagent's parent hears of it after it is gone. */
  latest = new Map();

  constructor(host, orders) {
    [this.#host, this.#orders] = [host, orders];
  }

  /** The carried caps of the session's open turn. */
  of(agent) {
    return (agent && this.#turns(agent).isOpen && this.latest.get(agent.id)) || [];
  }

  /** The caps of the work that a message starts. Undefined if it starts none, as quiet mail does. */
  ofMessage(agent, { id, source }) {
    return source.caps ?? this.#turns(agent).messages.get(id);
  }

  /** Call with the messages that are about to enter a step. */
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
    // The notice of a job's end follows this event at once.
    if (type === "job/settled") setImmediate(() => turns.jobs.delete(data.jobId));
  }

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
    const parent = isSpawn && this.#host.ctx.agents.get(parentOf(agent.session.header));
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
