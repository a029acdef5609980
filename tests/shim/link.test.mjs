import assert from "node:assert/strict";
import { test } from "node:test";
import { createHost } from "../../src/dsh_switchboard/shim/host.mjs";
import { Link } from "../../src/dsh_switchboard/shim/link.mjs";

// Answers each call with its process id, and nothing at all from the call "freeze" on.
const SIDECAR = `
  let frozen = false;
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    frozen ||= method === "freeze" && params === process.pid;
    if (!frozen) console.log(JSON.stringify({ id, result: process.pid }));
  });`;

async function open(t) {
  t.mock.timers.enable({ apis: ["setInterval"] });
  // The link's own timers do not keep Node running.
  const alive = setTimeout(() => {}, 60_000);
  const link = new Link([process.execPath, "-e", SIDECAR]);
  const { promise, resolve } = Promise.withResolvers();
  const kept = link.keepOpen({}, resolve, async () => {});
  t.after(async () => {
    link.close();
    await kept;
    clearTimeout(alive);
  });
  await promise;
  return [link, await link.request("pid")];
}

test("a sidecar that answers is left alone", async (t) => {
  const [link, pid] = await open(t);

  for (let n = 0; n < 20; n++) {
    t.mock.timers.tick(4000);
    assert.equal(await link.request("pid"), pid);
  }
});

test("a silent sidecar is ended, and its calls have an unknown outcome", async (t) => {
  const [link, pid] = await open(t);
  const call = link.request("freeze", pid);

  t.mock.timers.tick(24_000);

  await assert.rejects(call, { code: "outcome-unknown", message: /did not answer for 20 s/ });
  assert.notEqual(await link.request("pid"), pid);
});

test("a call that is safe to repeat is answered by the next sidecar", async (t) => {
  const [link, pid] = await open(t);
  const call = createHost({}, link).requestWithRetry("freeze", pid);

  t.mock.timers.tick(24_000);

  assert.notEqual(await call, pid);
});
