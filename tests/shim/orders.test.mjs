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

  orders.charge({
    lineage: ["child", "member", "captain"],
    route: "p/m",
    tokens: { input: 60, cacheRead: 39 },
  });
  orders.charge({ lineage: ["captain"], route: "p/m", tokens: { input: 500 } });
  assert.deepEqual(held(orders, "member", "captain"), []);
  orders.charge({ lineage: ["member", "captain"], route: "p/m", tokens: { output: 1 } });

  assert.deepEqual(held(orders, "child", "member", "captain"), ["team"]);
  assert.deepEqual(held(orders, "captain"), []);
});

test("a push neither forgets an unsaved charge nor counts a saved one twice", () => {
  const left = (tokens, saved) => pushed({ allowances: [allowance("team", ["a"], tokens)], saved });
  const orders = new Orders(left(100, 0));
  orders.charge({ lineage: ["a"], route: "p/m", tokens: { input: 60 } });
  orders.charge({ lineage: ["a"], route: "p/m", tokens: { input: 30 } });

  orders.replace(left(40, 1));
  assert.deepEqual([held(orders, "a"), orders.charges.length], [[], 1]);
  orders.replace(left(30, 1));
  assert.deepEqual(held(orders, "a"), ["team"]);
});

test("an allowance with no limit only counts", () => {
  const orders = new Orders(pushed({ allowances: [allowance("team", ["a"], null)] }));

  orders.charge({ lineage: ["a"], route: "p/m", tokens: { input: 60 } });

  assert.deepEqual([held(orders, "a"), orders.charges[0].tokens.input], [[], 60]);
});

test("a cap in dollars counts down at the pushed price, and holds a route that has none", () => {
  const cap = { ...allowance("cap", [], 1e9), unit: "usd", everyone: true, isCap: true };
  const prices = { "p/m": { input: 2, output: 10 }, "p/mystery": "No price" };
  const orders = new Orders(pushed({ allowances: [cap], prices }));

  assert.deepEqual(orders.on(["a"], "p/m"), []);
  assert.equal(orders.on(["a"], "p/mystery")[0].notice, "No price");
  assert.deepEqual([orders.on(["a"], "p/new")[0].unsure, orders.lacksPrice], [true, true]);
  orders.charge({ lineage: ["a"], route: "p/m", tokens: { input: 250_000, output: 50_000 } });

  assert.deepEqual([held(orders, "b"), orders.passable], [["cap"], []]);
});
