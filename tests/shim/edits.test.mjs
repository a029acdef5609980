import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "../../src/dsh_switchboard/shim/edits.mjs";

const ownerOf = (path, ignoresCase) =>
  compile({
    roots: [{ path: "/srv/Shop", project: "shop", ignoresCase }],
    claims: { shop: [{ owner: "a", patterns: [["^(?:.+/)?caf\u00e9/", true]] }] },
    exempt: ".agents/worktrees/",
  })(path).claim?.owner;

test("letter case is no way round on a disk that ignores it", () => {
  assert.equal(ownerOf("/SRV/shop/CAF\u00c9/x", true), "a");
  assert.equal(ownerOf("/srv/Shop/CAF\u00c9/x", false), undefined);
});

test("nor is another spelling of an accent", () => {
  assert.equal(ownerOf("/srv/Shop/cafe\u0301/x", false), "a");
});

test("a member's copy and a neighbouring folder are not owned", () => {
  assert.equal(ownerOf("/srv/Shop/.agents/worktrees/t/caf\u00e9/x", false), undefined);
  assert.equal(ownerOf("/srv/Shop2/caf\u00e9/x", false), undefined);
});
