import assert from "node:assert/strict";
import { test } from "node:test";
import { hints } from "../../src/dsh_switchboard/shim/hints.mjs";
import { createHost } from "../../src/dsh_switchboard/shim/host.mjs";
import { outcome } from "./stand_in.mjs";

const ACCEPT = { kind: "accept" };

function shell(answer, patienceMs = 1000) {
  const asked = [];
  let listener;
  const ctx = { on: (_event, each) => (listener = each), get() {} };
  const request = (_method, failure) => asked.push(failure) && answer();
  hints(createHost(ctx, { request })).watch({ patienceMs });
  const agent = { session: { header: { id: "a", cwd: "/shop" } } };
  const run = (value, text = "boom\n[exit code: 1]", name = "bash") => {
    const exec = { name, agent, arguments: { command: "make" } };
    return listener(exec, { value, content: [{ type: "text", text }] }, async () => ACCEPT);
  };
  return { asked, run };
}

test("with hints off, or after a success, nothing is asked", async () => {
  const [off, on] = [shell(assert.fail, null), shell(assert.fail)];

  assert.equal(await off.run({ exitCode: 1 }), ACCEPT);
  assert.equal(await on.run({ exitCode: 0 }), ACCEPT);
  assert.equal(await on.run("[Command finished with exit code 0]"), ACCEPT);
  assert.equal(await on.run({ exitCode: 1 }, "", "read"), ACCEPT);
  assert.deepEqual([...off.asked, ...on.asked], []);
});

test("the line goes above the exit code, and only the ends of a long output are sent", async () => {
  const { asked, run } = shell(async () => "hint");

  const { content } = await run({ exitCode: 1 });
  await run({ exitCode: 1 }, `first${"x".repeat(1e6)}last`);

  assert.deepEqual(content, [{ type: "text", text: "boom\nhint\n[exit code: 1]" }]);
  assert.match(asked[1].output, /^firstx{1,8000}\nx{1,8000}last$/);
});

test("a sidecar that is silent or gone leaves the result as it was", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const waiting = shell(() => new Promise(() => {})).run({ exitCode: 1 });
  assert.equal(await outcome(waiting), "parked");

  t.mock.timers.tick(1000);

  assert.equal(await outcome(waiting), ACCEPT);
  assert.equal(await shell(() => Promise.reject(new Error("gone"))).run({ exitCode: 1 }), ACCEPT);
});
