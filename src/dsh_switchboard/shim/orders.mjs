// The holds that Python pushed, and a journal of what Python must not miss. No dsh in here.

const NONE = { halts: [], known: [], allowances: [], prices: {}, saved: 0, unsaved: [] };
const UNSURE = "Held until Switchboard can say whether a halt or a cap covers this session.";
const NANOS_PER_TOKEN = 1000; // At one dollar for a million.

const indexed = (order) => ({ ...order, sessions: new Set(order.sessions) });
const covering = (lineage) => (order) =>
  order.everyone || lineage.some((id) => order.sessions.has(id));
const isUsedUp = ({ left }) => left !== null && left <= 0;
const unsure = (order) => ({ ...order, notice: UNSURE, unsure: true });

export class Orders {
  pushed;
  charges = [];
  cutOff = [];
  /** The routes whose price has been needed. */
  routes = new Set();
  #serial = 0;
  #halts;
  #known;
  #allowances;

  constructor(orders = NONE) {
    this.replace(orders);
  }

  replace(orders) {
    const isUnsaved = ({ serial }) => serial > orders.saved;
    this.pushed = { ...NONE, ...orders };
    this.charges = this.charges.filter(isUnsaved);
    this.cutOff = this.cutOff.filter(isUnsaved);
    this.#halts = orders.halts.map(indexed);
    this.#known = new Set(orders.known);
    // One that runs out here may be filled again by the next push.
    this.#allowances = orders.allowances.map((it) => ({ ...indexed(it), unsure: it.left > 0 }));
    for (const charge of this.charges) this.#countDown(charge);
  }

  /** Those that hold somebody, or might, and that a newer prompt passes. */
  get passable() {
    return [...this.#halts, ...this.#allowances.filter((it) => isUsedUp(it) && !it.isCap)];
  }

  get isQuiet() {
    return !this.#halts.length && !this.#allowances.some((it) => it.isCap || isUsedUp(it));
  }

  get lacksPrice() {
    return [...this.routes].some((route) => !(route in this.pushed.prices));
  }

  /** What holds a session, given with its ancestors. A request of no session has no lineage. */
  on(lineage, route) {
    const [id] = lineage;
    const halts = this.#halts.flatMap((halt) => {
      if (this.#known.has(id)) return halt.sessions.has(id) ? [halt] : [];
      if (halt.everyone) return [halt];
      return id ? [unsure(halt)] : [];
    });
    const isStranger = id && !this.#known.has(lineage.at(-1));
    const spent = this.#allowances.flatMap((allowance) => {
      if (!covering(lineage)(allowance)) {
        return allowance.isCap && isStranger ? [unsure(allowance)] : [];
      }
      if (isUsedUp(allowance)) return [allowance];
      return route && allowance.unit === "usd" ? this.#lackOfPrice(allowance, route) : [];
    });
    return [...halts, ...spent];
  }

  /** Whether an allowance that can run out covers the session. */
  limits(lineage) {
    return this.#allowances.some((it) => it.left !== null && covering(lineage)(it));
  }

  #lackOfPrice(allowance, route) {
    this.routes.add(route);
    const price = this.pushed.prices[route];
    if (price === undefined) return [unsure(allowance)];
    const held = { ...allowance, notice: price, unsure: false, unpriced: route };
    return typeof price === "string" ? [held] : [];
  }

  /** Takes `lineage`, `route`, `purpose`, `tokens` and `estimated`. Returns the journal's entry. */
  charge(request) {
    const charge = { serial: ++this.#serial, at: Date.now(), ...request };
    this.charges.push(charge);
    this.#countDown(charge);
    return charge;
  }

  noteCutOff(sessionId) {
    this.cutOff.push({ serial: ++this.#serial, sessionId });
  }

  #countDown({ lineage, route, tokens }) {
    const price = this.pushed.prices[route];
    for (const allowance of this.#allowances.filter(covering(lineage))) {
      if (allowance.left === null) continue;
      for (const [kind, count] of Object.entries(tokens)) {
        const each = allowance.unit === "usd" ? (price?.[kind] ?? 0) * NANOS_PER_TOKEN : 1;
        allowance.left -= count * each;
      }
    }
  }
}
