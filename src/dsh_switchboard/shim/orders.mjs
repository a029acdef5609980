// Keeps the orders that Python last pushed, and works out from them what holds a session.
//
// An order is a halt or an allowance. An allowance is what is left of a cap or a budget, and is
// counted down here between pushes. host/holds.py describes the fields of both.
//
// This module also keeps the journal: the charges and cut-off turns that Python has yet to save. It
// uses nothing of dsh, so that it can be tested alone.

const NO_ORDERS = { halts: [], known: [], allowances: [], prices: {}, saved: 0, unsaved: [] };
const UNSURE_NOTICE = "Held until Switchboard can say whether a halt or a cap covers this session.";
// A price of one dollar for a million tokens is this many billionths of a dollar for one token.
const NANOS_PER_TOKEN = 1000;

const withSessionSet = (order) => ({ ...order, sessions: new Set(order.sessions) });
/** Return a test of whether an order covers a session, or a turn that carries these caps. */
const covering =
  (lineage, carried = []) =>
  (order) =>
    order.everyone || carried.includes(order.capId) || lineage.some((id) => order.sessions.has(id));
const isUsedUp = ({ left }) => left !== null && left <= 0;
/** Mark an order as one that holds a session only until Python says whether it really applies. */
const unsure = (order) => ({ ...order, notice: UNSURE_NOTICE, unsure: true });

export class Orders {
  /** The orders exactly as Python pushed them. */
  pushed;
  /** The journal's entries for model requests. */
  charges = [];
  /** The journal's entries for held turns that gave way, and will not go on by themselves. */
  cutOff = [];
  /** The routes whose price has been needed. Python is told of them, and sends their prices. */
  routes = new Set();
  /** The number of the journal's latest entry. `orders.saved` is the last that Python has saved. */
  #serial = 0;
  #halts;
  /** The ids of the sessions that Python knew of when it made the orders. */
  #known;
  #allowances;

  constructor(orders = NO_ORDERS) {
    this.replace(orders);
  }

  replace(orders) {
    const isUnsaved = ({ serial }) => serial > orders.saved;
    this.pushed = { ...NO_ORDERS, ...orders };
    this.charges = this.charges.filter(isUnsaved);
    this.cutOff = this.cutOff.filter(isUnsaved);
    this.#halts = orders.halts.map(withSessionSet);
    this.#known = new Set(orders.known);
    // If an allowance has something left by Python's count and then runs out by ours, its hold is
    // `unsure`: it stands only until the next push, which may show that more is left.
    this.#allowances = orders.allowances.map((it) => ({
      ...withSessionSet(it),
      unsure: it.left > 0,
    }));
    // Python's figures do not include the charges that it has yet to save.
    for (const charge of this.charges) this.#countDown(charge);
  }

  /**
   * The holds that a later prompt from the person may pass: halts and used-up budgets, but no cap.
   */
  get passable() {
    return [...this.#halts, ...this.#allowances.filter((it) => isUsedUp(it) && !it.isCap)];
  }

  /** Whether no halt, cap or used-up budget exists, so that no session can be held. */
  get isQuiet() {
    return !this.#halts.length && !this.#allowances.some((it) => it.isCap || isUsedUp(it));
  }

  /** Whether Python has yet to be asked for the price of some route. */
  get lacksPrice() {
    return [...this.routes].some((route) => !(route in this.pushed.prices));
  }

  /**
   * Return the holds on a session.
   *
   * `lineage` is the session's id followed by its ancestors', and is empty for a request that
   * belongs to no session. `route` is given for a model request. `carried` holds the ids of the
   * caps that were carried into the session's turn.
   */
  on(lineage, route, carried = []) {
    const [id] = lineage;
    // Python has not heard of this session's top-level session, so any cap might cover it.
    const isUnknown = id && !this.#known.has(lineage.at(-1));
    const allowanceHolds = this.#allowances.flatMap((pushed) => {
      if (!covering(lineage, carried)(pushed)) {
        return pushed.isCap && isUnknown ? [unsure(pushed)] : [];
      }
      const coversSessionItself = covering(lineage)(pushed);
      const allowance = coversSessionItself
        ? pushed
        : { ...pushed, notice: pushed.carriedNotice, isCarried: true };
      if (isUsedUp(allowance)) return [allowance];
      return route && allowance.unit === "usd" ? this.#lackOfPrice(allowance, route) : [];
    });
    return [...this.haltsOn(id), ...allowanceHolds];
  }

  /** Return the halts on a session. A session that Python does not know is held by every halt. */
  haltsOn(id) {
    return this.#halts.flatMap((halt) => {
      if (this.#known.has(id)) return halt.sessions.has(id) ? [halt] : [];
      if (halt.everyone) return [halt];
      return id ? [unsure(halt)] : [];
    });
  }

  /** Return whether an allowance that can run out covers the session. */
  isLimited(lineage, carried) {
    return this.#allowances.some((it) => it.left !== null && covering(lineage, carried)(it));
  }

  /** Return the ids of a session's own caps, except a cap that covers every session. */
  capsOn(lineage) {
    const caps = this.#allowances.filter((it) => it.capId && !it.everyone);
    return caps.filter(covering(lineage)).map(({ capId }) => capId);
  }

  /** Return the hold that an allowance in dollars puts on a route with no known price, if any. */
  #lackOfPrice(allowance, route) {
    this.routes.add(route);
    const price = this.pushed.prices[route];
    if (price === undefined) return [unsure(allowance)];
    // For a route that has no price, Python sends the notice to show in place of one.
    if (typeof price !== "string") return [];
    return [{ ...allowance, notice: price, unsure: false, unpriced: route }];
  }

  /**
   * Add a request to the journal, count it against the allowances, and return the entry.
   *
   * The request has `lineage`, `caps`, `route`, `purpose`, `tokens` and `estimated`.
   */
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
        const perToken = allowance.unit === "usd" ? (price?.[kind] ?? 0) * NANOS_PER_TOKEN : 1;
        allowance.left -= count * perToken;
      }
    }
  }
}
