import assert from "node:assert/strict";
import { test } from "node:test";
import { Orders } from "../../src/dsh_switchboard/shim/orders.mjs";
import { allowance, halt, pushed } from "./stand_in.mjs";

const held = (orders, ...lineage) => orders.on(lineage).map(({ id }) => id);

test("a halt holds its sessions, and any that Python does not know yet", () => {
  const orders = new Orders(pushed({ halts: [halt("h", ["a"])], known: ["a", "b"] }));

  assert.deepEqual([held(orders, "a"), held(orders, "b"), held(orders, "new")], [["h"], [], ["h"]]);
  assert.deepEqual([orders.on(["a"])[0].unsure, orders.on(["new"])[0].unsure], [undefined, true]);
});

test("only a halt of everyone holds a request of no session", () => {
  const halts = [halt("some", ["a"]), { ...halt("all", []), everyone: true }];

  assert.deepEqual(held(new Orders(pushed({ halts }))), ["all"]);
});

test("an allowance counts descendants down, and holds them at nothing left", () => {
  const orders = new Orders(pushed({ allowances: [allowance("team", ["member"], 100)] }));

  orders.charge(["child", "member", "captain"], "p/m", { inputTokens: 60, cacheReadTokens: 39 });
  orders.charge(["captain"], "p/m", { inputTokens: 500 });
  assert.deepEqual(held(orders, "member", "captain"), []);
  orders.charge(["member", "captain"], "p/m", { outputTokens: 1 });

  assert.deepEqual(held(orders, "child", "member", "captain"), ["team"]);
  assert.deepEqual(held(orders, "captain"), []);
});

test("a push neither forgets an unsaved charge nor counts a saved one twice", () => {
  const left = (tokens, saved) => pushed({ allowances: [allowance("team", ["a"], tokens)], saved });
  const orders = new Orders(left(100, 0));
  orders.charge(["a"], "p/m", { inputTokens: 60 });
  orders.charge(["a"], "p/m", { inputTokens: 30 });

  orders.replace(left(40, 1));
  assert.deepEqual([held(orders, "a"), orders.charges.length], [[], 1]);
  orders.replace(left(30, 1));
  assert.deepEqual(held(orders, "a"), ["team"]);
});

test("an allowance with no limit only counts", () => {
  const orders = new Orders(pushed({ allowances: [allowance("team", ["a"], null)] }));

  orders.charge(["a"], "p/m", { inputTokens: 60 });

  assert.deepEqual([held(orders, "a"), orders.charges[0].tokens], [[], 60]);
});
