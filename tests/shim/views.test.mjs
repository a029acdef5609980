import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { resolved } from "../../src/dsh_switchboard/shim/protections.mjs";
import { withView } from "../../src/dsh_switchboard/shim/runners.mjs";
import { accessAt, canonical, READ, viewOf, WRITE } from "../../src/dsh_switchboard/shim/views.mjs";

const top = canonical(mkdtempSync(join(tmpdir(), "views-")));
const at = (...names) => join(top, ...names);
for (const folder of ["real/skills", "shop", "data/copy"])
  mkdirSync(at(folder), { recursive: true });
after(() => rmSync(top, { recursive: true }));

const protections = (more) =>
  resolved({ secret: [at("real")], sealed: [], copies: [at("data")], person: top, ...more });

function on(platform, work) {
  const original = Object.getOwnPropertyDescriptor(process, "platform");
  Object.defineProperty(process, "platform", { value: platform });
  try {
    return work();
  } finally {
    Object.defineProperty(process, "platform", original);
  }
}

test("a member's own root stays writable in a hidden folder of copies, and no root opens the home", () => {
  const granted = [at("data", "copy"), at("real", "skills")];
  const view = viewOf(protections(), { granted, hidden: [at("data")], readable: [at("real")] });

  const paths = [at("data", "copy", "a"), at("data", "other"), at("real", "skills"), at("real")];
  const seen = paths.map((path) => accessAt(view, path));
  assert.deepEqual(seen, ["write", "hidden", "hidden", "hidden"]);
});

test("a directory on the PATH is not written, but a workspace below it is", () => {
  const onPath = protections({ path: [top] });
  const access = (workspace) => accessAt(viewOf(onPath, { workspace }), join(workspace, "git"));

  assert.deepEqual([access(top), access(at("shop"))], ["read", "write"]);
});

test("Landlock is refused, and so is a root on Windows that holds something protected", () => {
  const confine = (root) =>
    withView(["runner", "--", "x"], viewOf(protections(), { workspace: root }), root);

  assert.throws(() => on("linux", () => confine(at("shop"))), { code: "SANDBOX_UNAVAILABLE" });
  assert.throws(() => on("win32", () => confine(top)), /cannot keep a command from changing/);
  assert.equal(on("win32", () => confine(at("shop"))).length, 3);
});

if (process.platform === "linux") {
  test("a Seatbelt profile ends with the rules for the longest paths", () => {
    const view = viewOf(protections({ offered: [at("real", "skills")] }), { workspace: top });
    const [, , profile] = withView(["sandbox-exec", "-p", "(version 1)", "--", "x"], view, top);

    const places = [
      `(allow file-write* (subpath "${top}"))`,
      `(deny file-read-data (subpath "${at("real")}"))`,
      `(deny file-write* (subpath "${at("real")}"))`,
      `(allow file-read-data (subpath "${at("real", "skills")}"))`,
      `(deny file-write-unlink (literal "${top}"))`,
    ].map((rule) => profile.indexOf(rule));
    assert.ok(places.every((place, index) => place > (places[index - 1] ?? 0)));
  });
}

test("on Windows a protected path that is missing does not hide one that is there", () => {
  const view = [
    { path: top, access: WRITE },
    { path: at("missing"), access: READ },
    { path: at("real"), access: READ },
  ];

  assert.throws(() => on("win32", () => withView(["runner", "--", "x"], view, top)), /real/);
});

if (spawnSync("bwrap", ["--ro-bind", "/", "/", "true"]).status === 0) {
  test("a home that is a link in the workspace can be neither replaced nor unmounted", () => {
    symlinkSync(at("real"), at("home"));
    const linked = protections({ secret: [at("home")], links: [at("home")] });
    const dsh = ["bwrap", "--ro-bind", "/", "/", "--tmpfs", "/tmp", "--bind", top, top, "--"];
    const script = "rm home; ln -s shop home; umount real; ls real/; touch shop/made";
    const view = viewOf(linked, { workspace: top });
    const [program, ...words] = withView([...dsh, "sh", "-c", script], view, top);

    const { stdout } = spawnSync(program, words, { cwd: top, encoding: "utf8" });

    assert.equal(stdout, "");
    assert.equal(readlinkSync(at("home")), at("real"));
    assert.ok(existsSync(at("shop", "made")));
  });
}
