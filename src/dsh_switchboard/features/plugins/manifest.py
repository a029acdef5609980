"""Works out what a plugin's package asks dsh to load.

A package can name patch files in its package.json, under `dsh.bundle.patch`, whose rows list the
plugins to load. A patch file is a list of changes to dsh's configuration, and a row is one plugin's
module `name`, `id` and `config`. Without any such rows, the package's main module is the plugin.
"""

import json
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsh_switchboard.core.launcher import Row

_NAME = re.compile(r"(@[a-z0-9][a-z0-9._-]{0,99}/)?[a-z0-9][a-z0-9._-]{0,99}")
# This splits a module name such as `@scope/package/sub/file.js` into its package and its path.
_SPECIFIER = re.compile(rf"(?P<package>{_NAME.pattern})(?P<path>/.+)?")
# The keys under which package.json's `exports` can give the file that an `import` loads.
_CONDITIONS = ("import", "node", "default")


@dataclass(frozen=True)
class Manifest:
    name: str
    rows: list[Row]
    """The rows for dsh's loader. They name each module of the package by its file URL."""
    unapplied: list[str]
    """The ids of other plugins' rows that the package's patches change. Those are ignored."""


def read(root: Path, files: Collection[str]) -> Manifest:
    """Read the manifest of the package at `root`, which holds `files`.

    Raises OSError or ValueError if the package is unreadable or invalid.
    """
    from dsh_switchboard.core import patches  # This loads YAML, which most sidecars never need.

    declared = _package_json(root)
    name = declared.get("name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError("package.json needs an npm package name")
    modules = _Modules(root, name, files)
    changes = []
    for file in _patch_files(declared):
        patch = patches.read(root / modules.file(file))
        inserted = [row for each in patch for row in each.get("insert") or ()]
        for row in patches.flattened(inserted):
            # A relative name starts from the patch file. Make it start from the package's root.
            if str(row.get("name")).startswith(("./", "../")):
                row["name"] = "./" + posixpath.join(posixpath.dirname(file), row["name"])
        changes += patch
    composed = patches.compose(changes)
    rows = [modules.located(row) for row in composed.inserted or [{"name": name}]]
    return Manifest(name, rows, [str(row["id"]) for row in composed.others])


def _package_json(directory: Path) -> dict[str, Any]:
    declared = json.loads((directory / "package.json").read_bytes())
    return declared if isinstance(declared, dict) else {}


def _patch_files(declared: dict[str, Any]) -> list[str]:
    match declared:
        case {"dsh": {"bundle": {"patch": str(file)}}}:
            return [file]
        case {"dsh": {"bundle": {"patch": list(files)}}}:
            return [str(file) for file in files]
    return []


@dataclass(frozen=True)
class _Modules:
    """Resolves module names within one package, much as Node would."""

    root: Path
    name: str
    files: Collection[str]

    def file(self, *candidates: str) -> str:
        """Return the first candidate that is one of the package's files, or raise ValueError.

        Those are the files that the person approves, so no path can lead outside the package.
        """
        for path in map(posixpath.normpath, candidates):
            if path in self.files:
                return path
        raise ValueError(f"it does not hold {posixpath.normpath(candidates[0])}")

    def located(self, row: Row) -> Row:
        """Return a row, and any rows inside it, with module names resolved to URLs."""
        from dsh_switchboard.core import patches

        if inner := patches.members(row):  # The row is a group, whose `config` lists more rows.
            row = row | {"config": [self.located(each) for each in inner]}
        return {"config": {}} | row | {"name": self._url(row.get("name"))}

    def _url(self, name: object) -> str:
        if not isinstance(name, str):
            raise ValueError("a row of its patch has no name")
        if name.startswith("cordis:"):  # The module is built into Cordis, dsh's plugin system.
            return name
        specifier = _SPECIFIER.fullmatch(name)
        if specifier is None or ".." in name.split("/"):  # The name is a path in the package.
            return (self.root / self.file(name)).as_uri()
        directory = (
            "." if specifier["package"] == self.name else f"node_modules/{specifier['package']}"
        )
        if posixpath.normpath(f"{directory}/package.json") not in self.files:
            # The module is one of dsh's own, or one that the person has installed in the profile.
            return name
        entries = _entries(_package_json(self.root / directory), "." + (specifier["path"] or ""))
        return (self.root / self.file(*(f"{directory}/{each}" for each in entries))).as_uri()


def _entries(declared: dict[str, Any], path: str) -> list[str]:
    """Return the files that Node would try for `path` in a package. `.` is its main module."""
    exports = declared.get("exports")
    # Without keys such as `.` or `./sub`, the whole of `exports` describes the main module.
    if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
        exports = {".": exports}
    # Exact keys go before those with a wildcard, and longer keys before shorter ones.
    for key in sorted(exports, key=lambda key: ("*" in key, -len(key))):
        start, star, end = key.partition("*")
        if key == path or (star and path.startswith(start) and path.endswith(end)):
            target = exports[key]
            while isinstance(target, dict):
                target = next((target[each] for each in _CONDITIONS if each in target), None)
            if isinstance(target, str):
                return [target.replace("*", path.removeprefix(start).removesuffix(end))]
    entry = str(declared.get("main") or "index.js") if path == "." else path
    candidates = [entry, f"{entry}.js", f"{entry}/index.js"]
    if entry == "index.js":
        candidates.append("index.mjs")
    return candidates
