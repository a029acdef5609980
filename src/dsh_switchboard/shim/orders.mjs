// The holds that Python pushed, and a journal of what Python must not miss. No dsh in here.

const NONE = { halts: [], known: [], allowances: [], prices: {}, saved: 0, unsaved: [] };
const UNSURE = "Held until Switchboard can say whether a halt or a cap covers this session.";
const NANOS_PER_TOKEN = 1000; // At one dollar for a million.

const indexed = (order) => ({ ...order, sessions: new Set(order.sessions) });
const covering =
  (lineage, carried = []) =>
  (order) =>
    order.everyone || carried.includes(order.capId) || lineage.some((id) => order.sessions.has(id));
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

  /**
   * What holds a session, given with its ancestors. A request of no session has no lineage.
   * `carried` are the ids of the caps that were carried into its turn.
   */
  on(lineage, route, carried = []) {
    const [id] = lineage;
    const isStranger = id && !this.#known.has(lineage.at(-1));
    const spent = this.#allowances.flatMap((pushed) => {
      if (!covering(lineage, carried)(pushed)) {
        return pushed.isCap && isStranger ? [unsure(pushed)] : [];
      }
      const allowance = covering(lineage)(pushed)
        ? pushed
        : { ...pushed, notice: pushed.carriedNotice, isCarried: true };
      if (isUsedUp(allowance)) return [allowance];
      return route && allowance.unit === "usd" ? this.#lackOfPrice(allowance, route) : [];
    });
    return [...this.haltsOn(id), ...spent];
  }

  haltsOn(id) {
    return this.#halts.flatMap((halt) => {
      if (this.#known.has(id)) return halt.sessions.has(id) ? [halt] : [];
      if (halt.everyone) return [halt];
      return id ? [unsure(halt)] : [];
    });
  }

  /** Whether an allowance that can run out covers the session. */
  limits(lineage, carried) {
    return this.#allowances.some((it) => it.left !== null && covering(lineage, carried)(it));
  }

  /** The ids of the caps that cover the session in any turn, but for the one on everything. */
  capsOn(lineage) {
    const caps = this.#allowances.filter((it) => it.capId && !it.everyone);
    return caps.filter(covering(lineage)).map(({ capId }) => capId);
  }

  #lackOfPrice(allowance, route) {
    this.routes.add(route);
    const price = this.pushed.prices[route];
    if (price === undefined) return [unsure(allowance)];
    const held = { ...allowance, notice: price, unsure: false, unpriced: route };
    return typeof price === "string" ? [held] : [];
  }

  /** Takes `lineage`, `caps`, `route`, `purpose`, `tokens` and `estimated`. Returns the entry. */
  charge(request) {
    const charge = { serial: ++this.#serial, at: Date.now(), ...request };
    this.charges.push(charge);
    this.#countDown(charge);
    return charge;
  }

  noteCutOff(sessionId, caps = []) {
    this.cutOff.push({ serial: ++this.#serial, sessionId, caps });
  }

  #countDown({ lineage, caps, route, tokens }) {
    const price = this.pushed.prices[route];
    for (const allowance of this.#allowances.filter(covering(lineage, caps))) {
      if (allowance.left === null) continue;
      for (const [kind, count] of Object.entries(tokens)) {
        const each = allowance.unit === "usd" ? (price?.[kind] ?? 0) * NANOS_PER_TOKEN : 1;
        allowance.left -= count * each;
      }
    }
  }
}
