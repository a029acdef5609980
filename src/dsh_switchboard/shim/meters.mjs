// Counts each team's tokens as they are spent, so that a budget holds with no call to Python.

import { randomUUID } from "node:crypto";

const sum = (numbers) => numbers.reduce((total, each) => total + (each ?? 0), 0);
const tokensOf = (usage) =>
  sum([usage.inputTokens, usage.outputTokens, usage.cacheReadTokens, usage.cacheWriteTokens]);

export function meters(host) {
  let teamOf = new Map();
  /** By team id, then by meter. */
  let readings = new Map();

  function spent(team) {
    const known = { ...team.spent };
    for (const [meter, { totals }] of readings.get(team.id)) {
      known[meter] = Math.max(known[meter] ?? 0, sum(Object.values(totals)));
    }
    return sum(Object.values(known));
  }

  host.holds.push((id) => {
    const team = teamOf.get(id);
    return Boolean(team?.budget) && spent(team) >= team.budget;
  });

  /** Add `charges` to a meter of the team that the session belongs to, if it has one. */
  function charge(sessionId, meter, charges) {
    const member = host.lineage(sessionId).find((id) => teamOf.has(id));
    if (!member) return;
    const team = teamOf.get(member);
    const own = readings.get(team.id);
    const reading = own.get(meter) ?? { team: team.id, meter, member, totals: {} };
    for (const { time, route, usage } of charges(own.has(meter))) {
      if (!usage || time < team.metered[member]) continue;
      const name = `${route.provider}/${route.model}`;
      reading.totals[name] = (reading.totals[name] ?? 0) + tokensOf(usage);
    }
    own.set(meter, reading);
    if (sum(Object.values(reading.totals)) > (team.spent[meter] ?? 0)) {
      host.emit("TokensUsed", reading);
    }
  }

  const isCharge = ({ type }) => type === "assistant/message" || type === "compaction/summary";
  const chargeOf = ({ time, data }) => ({
    time,
    route: data.message?.source ?? data,
    usage: data.usage,
  });

  /** The first reading is of the whole log, which also recovers what a crash kept from Python. */
  function read(session, fresh) {
    const { id } = session.header;
    charge(id, id, (isKnown) => {
      // A fork's log begins with its parent's events, which are paid for already.
      const own = () => session.snapshotEvents().slice(session.inheritedEventCount ?? 0);
      const events = isKnown ? fresh : new Set([...own(), ...fresh]);
      return [...events].filter(isCharge).map(chargeOf);
    });
  }

  host.on("agent/created", ({ agent }) => read(agent.session, []));
  host.on("session/event", (session, event) => isCharge(event) && read(session, [event]));
  host.chargers.push((sessionId, route, usage) => {
    charge(sessionId, `call-${randomUUID()}`, () => [{ time: Date.now(), route, usage }]);
  });

  return (teams) => {
    teamOf = new Map(teams.flatMap((team) => Object.keys(team.metered).map((id) => [id, team])));
    readings = new Map(teams.map(({ id }) => [id, readings.get(id) ?? new Map()]));
    for (const agent of host.ctx.agents.list()) read(agent.session, []);
    // A sidecar that was down has missed some.
    for (const team of teams) {
      for (const [meter, reading] of readings.get(team.id)) {
        const isNews = sum(Object.values(reading.totals)) > (team.spent[meter] ?? 0);
        if (isNews && !host.ctx.agents.get(meter)) host.emit("TokensUsed", reading);
      }
    }
  };
}
