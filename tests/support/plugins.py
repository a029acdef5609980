"""A small dsh plugin for tests to inject."""

import json

_INDEX = """
import { word } from "./word.js";
export const inject = ["tools"];
export function apply(ctx, config) {
  ctx.tools.register({
    name: config?.tool ?? "greet",
    description: "Greets.",
    parameters: { type: "object", properties: {} },
    output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
    execute: () => config?.word ?? word,
  });
  if (word === "throw") throw new Error("Broken on purpose");
}
"""


def write_plugin(directory, word, name="greeter"):
    """Its tool `greet` returns `word`, from a module that the entry file imports."""
    directory.mkdir(exist_ok=True)
    manifest = {"name": name, "type": "module", "exports": {".": {"default": "./index.js"}}}
    (directory / "package.json").write_text(json.dumps(manifest), encoding="utf-8")
    (directory / "index.js").write_text(_INDEX)
    (directory / "word.js").write_text(f"export const word = {json.dumps(word)};")
    return str(directory)


def write_bundle(directory, patch, file="cordis.patch.yml", **manifest):
    """The same files, with a patch and no main module."""
    write_plugin(directory, "unset")
    manifest |= {"name": "greeter", "type": "module", "dsh": {"bundle": {"patch": f"./{file}"}}}
    (directory / "package.json").write_text(json.dumps(manifest))
    (directory / file).parent.mkdir(exist_ok=True)
    (directory / file).write_text(patch)
    return str(directory)
