import assert from "node:assert/strict";
import { test } from "node:test";
import { Link } from "../../src/dsh_switchboard/shim/link.mjs";

// Answers the handshake, and no other call.
const SLOW_SIDECAR = `
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    if (method === "hello") console.log(JSON.stringify({ id, result: {} }));
  });`;

async function attempt(t, sidecar) {
  // The link's own timers do not keep Node running.
  const alive = setTimeout(() => {}, 60_000);
  const link = new Link([process.execPath, "-e", sidecar]);
  const { promise, resolve } = Promise.withResolvers();
  const kept = link.keepOpen({}, resolve, async () => {});
  t.after(async () => {
    link.close();
    await kept;
    clearTimeout(alive);
  });
  await promise;
  return link;
}

test("a call is refused, with the cause, while the sidecar cannot start", async (t) => {
  const link = await attempt(t, "process.exit(3)");

  await assert.rejects(link.request("any"), { code: "sidecar-unavailable", message: /code 3/ });
});

test("an aborted call ends without waiting for the sidecar", async (t) => {
  const link = await attempt(t, SLOW_SIDECAR);
  const turn = new AbortController();
  const call = link.request("slow", {}, turn.signal);

  turn.abort();

  await assert.rejects(call, { code: "cancelled", message: /outcome unknown/ });
});
