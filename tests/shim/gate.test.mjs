import assert from "node:assert/strict";
import { test } from "node:test";
import { allowance, halt, outcome, standIn } from "./stand_in.mjs";

const HALTED = { halts: [halt("first", ["a"])] };
const queued = ({ agent }) => agent.inbox.nextTurn.map(({ id }) => id);

test("a step, a request and a tool each park under a halt, and go on after it", async () => {
  const dsh = standIn();
  dsh.send("old");
  dsh.push(HALTED);

  const all = [dsh.step(), dsh.request(), dsh.tool()];
  assert.deepEqual(await Promise.all(all.map(outcome)), ["parked", "parked", "parked"]);
  assert.deepEqual(queued(dsh), ["old"]);
  dsh.push({});

  assert.deepEqual(await Promise.all(all), [["old"], "stop", "ran"]);
});

test("a tool that was allowed before the halt still waits to start", async () => {
  const dsh = standIn();
  dsh.push(HALTED);

  const tool = dsh.allowedTool();
  assert.equal(await outcome(tool), "parked");
  dsh.push({});

  assert.equal(await tool, "ran");
});

test("an abort ends a parked turn without starting anything", async () => {
  const dsh = standIn();
  dsh.push(HALTED);
  const all = [dsh.step(2), dsh.request(), dsh.tool()];

  dsh.agent.cancel();

  assert.deepEqual(await Promise.all(all), [{ kind: "reject" }, "aborted", { kind: "cancel" }]);
});

test("a newer prompt takes the place of an older one, for its own turn only", async () => {
  const dsh = standIn();
  dsh.send("old");
  dsh.push(HALTED);
  const step = dsh.step();

  dsh.send("new");

  assert.deepEqual([await step, await dsh.request(), await dsh.tool()], [["new"], "stop", "ran"]);
  dsh.log("turn/end");
  assert.deepEqual([await outcome(dsh.step()), queued(dsh)], ["parked", ["old"]]);
  assert.deepEqual(dsh.orders.cutOff, []);
});

test("only the person's prompt passes, and no later halt", async () => {
  const dsh = standIn();
  dsh.push(HALTED);
  const step = dsh.step(2);

  dsh.send("reminder", "schedule");
  assert.equal(await outcome(step), "parked");
  dsh.send("new");
  assert.deepEqual([await step, dsh.orders.cutOff.length], [["new"], 1]);
  dsh.push({ halts: [halt("second", ["a"])] });

  assert.equal(await outcome(dsh.request()), "parked");
});

test("a parked tool or request gives way to a newer prompt, but a title does not", async () => {
  const dsh = standIn();
  dsh.push(HALTED);
  const title = dsh.request({ purpose: "session-title", signal: undefined });
  const tool = dsh.tool();

  dsh.send("new");

  assert.deepEqual([(await tool).kind, await outcome(title)], ["deny", "parked"]);
  assert.deepEqual([await dsh.request(), dsh.orders.cutOff.length], ["aborted", 1]);
  assert.deepEqual(queued(dsh), ["new"]);
});

test("a turn whose only prompt was removed while it was parked makes no request", async () => {
  const dsh = standIn();
  dsh.send("old");
  dsh.push(HALTED);
  const step = dsh.step();

  dsh.agent.inbox.remove("old");
  dsh.push({});

  assert.deepEqual(await step, { kind: "enter", messages: [] });
});

test("the request that uses a budget up holds the next, with no push, but no tool", async () => {
  const dsh = standIn();
  dsh.push({ allowances: [allowance("team", ["a"], 10)] });
  const finish = { type: "finish", reason: { kind: "stop" } };

  await dsh.request({}, [{ type: "usage", usage: { inputTokens: 10 } }, finish]);

  assert.deepEqual([await dsh.tool(), await outcome(dsh.request())], ["ran", "parked"]);
  assert.equal(dsh.orders.charges[0].route, "p/m");
});

test("a request that has begun is reported as finishing until it ends", async () => {
  const dsh = standIn();
  const reply = Promise.withResolvers();
  const request = dsh.request({}, [reply.promise]);
  await outcome(request);
  dsh.push(HALTED);

  assert.equal(dsh.gate.finishing(dsh.agent), "request");
  reply.resolve({ type: "finish", reason: { kind: "stop" } });
  assert.deepEqual([await request, dsh.gate.finishing(dsh.agent)], ["stop", undefined]);
});

/** Three `model_call`s side by side, of ten tokens each. `replies` ends those that have begun. */
function fanOut(dsh, signal) {
  const replies = [];
  const start = () => {
    const { promise, resolve } = Promise.withResolvers();
    replies.push(() => resolve({ type: "finish", reason: { kind: "stop" } }));
    return [{ type: "usage", usage: { inputTokens: 10 } }, promise];
  };
  return { replies, calls: [1, 2, 3].map(() => dsh.toolRequest(start, signal)) };
}

test("under a limit, a session's tools overshoot it by one request at most", async () => {
  const dsh = standIn();
  dsh.push({ allowances: [allowance("team", ["a"], 15)] });
  const { replies, calls } = fanOut(dsh);

  for (const begun of [1, 2]) {
    await outcome(calls[2]);
    assert.equal(replies.length, begun);
    replies.at(-1)();
  }

  assert.deepEqual([await outcome(calls[2]), replies.length], ["parked", 2]);
  assert.ok(dsh.orders.charges.every(({ at }) => Math.abs(at - Date.now()) < 60_000));
});

test("requests that a raise lets go are still made one at a time, and can be stopped", async () => {
  const [dsh, stop] = [standIn(), new AbortController()];
  dsh.push(HALTED);
  const { replies, calls } = fanOut(dsh, stop.signal);
  await outcome(calls[0]);

  dsh.push({ allowances: [allowance("team", ["a"], 100)] });
  await outcome(calls[0]);
  stop.abort();

  assert.deepEqual([await outcome(calls[1]), await outcome(calls[2])], ["aborted", "aborted"]);
  assert.equal(replies.length, 1);
});

test("with no limit on it, a session's tools make their requests side by side", async () => {
  const dsh = standIn();
  dsh.push({ allowances: [allowance("team", ["a"], null), allowance("other", ["b"], 5)] });

  const { replies, calls } = fanOut(dsh);

  await outcome(calls[0]);
  assert.equal(replies.length, 3);
});

const REACHED = {
  allowances: [{ ...allowance("cap:x", ["sender"], 0), isCap: true, capId: "x" }],
};
const capped = (dsh, id) => dsh.send(id, "team-message", { caps: ["x"] });

test("a turn that capped mail starts gives way to other work, but not to more of the same", async () => {
  const dsh = standIn();
  dsh.push(REACHED);
  capped(dsh, "first");
  const step = dsh.step();
  capped(dsh, "second");
  dsh.send("quiet", "team-message");
  assert.equal(await outcome(step), "parked");

  dsh.send("free", "team-message", { caps: [] });

  assert.deepEqual([await step, await dsh.request()], [["free"], "stop"]);
  assert.deepEqual(dsh.orders.charges[0].caps, []);
});

test("capped mail takes over a turn only if that would otherwise have ended", async () => {
  const dsh = standIn();
  const steer = (id) => dsh.agent.inbox.prepend("next-step", { id, source: { caps: ["x"] } });
  dsh.push(REACHED);
  dsh.send("prompt");
  await dsh.step();

  dsh.log("tool/call", {});
  steer("in mid-turn");
  assert.deepEqual(await outcome(dsh.step(2)), ["in mid-turn"]);

  dsh.log("step/start", {});
  steer("after the last answer");
  assert.equal(await outcome(dsh.step(3)), "parked");
});
