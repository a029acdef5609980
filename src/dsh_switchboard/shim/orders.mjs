// The holds that Python pushed, and a journal of what Python must not miss. No dsh in here.

const NONE = { halts: [], known: [], allowances: [], saved: 0, unsaved: [] };
const TOKEN_KINDS = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
const UNSURE = "Held until Switchboard can say whether a halt covers this session.";

const indexed = (order) => ({ ...order, sessions: new Set(order.sessions) });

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
    const covers = ({ sessions }) => lineage.some((each) => sessions.has(each));
    return [...halts, ...this.#usedUp.filter(covers)];
  }

  charge(lineage, route, usage) {
    const tokens = TOKEN_KINDS.reduce((total, kind) => total + (usage[kind] ?? 0), 0);
    for (const { id, sessions } of this.#allowances) {
      const member = lineage.find((each) => sessions.has(each));
      if (!member || !tokens) continue;
      const [serial, sessionId] = [++this.#serial, lineage[0]];
      this.charges.push({ serial, allowance: id, member, sessionId, route, tokens });
      this.#countDown(this.charges.at(-1));
    }
  }

  noteCutOff(sessionId) {
    this.cutOff.push({ serial: ++this.#serial, sessionId });
  }

  #countDown(charge) {
    const allowance = this.#allowances.find(({ id }) => id === charge.allowance);
    if (allowance && allowance.tokens !== null) allowance.tokens -= charge.tokens;
  }
}
