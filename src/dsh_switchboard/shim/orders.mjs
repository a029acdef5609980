// The holds that Python pushed, and a journal of what Python must not miss. No dsh in here.

const NONE = { halts: [], known: [], allowances: [], saved: 0, unsaved: [] };
const TOKEN_KINDS = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
const UNSURE = "Held until Switchboard can say whether a halt covers this session.";

const indexed = (order) => ({ ...order, sessions: new Set(order.sessions) });
const covering = (lineage) => (order) => lineage.some((id) => order.sessions.has(id));

export class Orders {
  pushed;
  charges = [];
  cutOff = [];
  #serial = 0;
  #halts;
  #known;
  #allowances;

  constructor(orders = NONE) {
    this.replace(orders);
  }

  replace(orders) {
    const isUnsaved = ({ serial }) => serial > orders.saved;
    this.pushed = orders;
    this.charges = this.charges.filter(isUnsaved);
    this.cutOff = this.cutOff.filter(isUnsaved);
    this.#halts = orders.halts.map(indexed);
    this.#known = new Set(orders.known);
    this.#allowances = orders.allowances.map(indexed);
    for (const charge of this.charges) this.#countDown(charge);
  }

  /** Those that hold somebody, or might. */
  get inForce() {
    return [...this.#halts, ...this.#usedUp];
  }

  get #usedUp() {
    return this.#allowances.filter(({ tokens }) => tokens !== null && tokens <= 0);
  }

  /** What holds a session, given with its ancestors. A request of no session has no lineage. */
  on(lineage) {
    const [id] = lineage;
    const halts = this.#halts.flatMap((halt) => {
      if (this.#known.has(id)) return halt.sessions.has(id) ? [halt] : [];
      if (halt.everyone) return [halt];
      return id ? [{ ...halt, notice: UNSURE, unsure: true }] : [];
    });
    return [...halts, ...this.#usedUp.filter(covering(lineage))];
  }

  /** A subagent's request is always noted, since a finished team's member has no allowance. */
  charge(lineage, route, usage) {
    const tokens = TOKEN_KINDS.reduce((total, kind) => total + (usage[kind] ?? 0), 0);
    if (!tokens || !(lineage.length > 1 || this.#allowances.some(covering(lineage)))) return;
    this.charges.push({ serial: ++this.#serial, lineage, route, tokens });
    this.#countDown(this.charges.at(-1));
  }

  noteCutOff(sessionId) {
    this.cutOff.push({ serial: ++this.#serial, sessionId });
  }

  #countDown({ lineage, tokens }) {
    for (const allowance of this.#allowances.filter(covering(lineage))) {
      if (allowance.tokens !== null) allowance.tokens -= tokens;
    }
  }
}
