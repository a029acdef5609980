"""What a package asks dsh to load: the rows of its bundle patch, or else its main module."""

import json
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsh_switchboard.core import patches
from dsh_switchboard.core.launcher import Row

_NAME = re.compile(r"(@[a-z0-9][a-z0-9._-]{0,99}/)?[a-z0-9][a-z0-9._-]{0,99}")
_SPECIFIER = re.compile(rf"(?P<package>{_NAME.pattern})(?P<path>/.+)?")
_CONDITIONS = ("import", "node", "default")


@dataclass(frozen=True)
class Manifest:
    name: str
    rows: list[Row]
    """For dsh's loader. A module in the package is named by its URL."""
    unapplied: list[str]
    """The ids of other plugins' rows, which the patch would change."""


def read(root: Path, files: Collection[str]) -> Manifest:
    """Raises OSError or ValueError."""
    declared = _package_json(root)
    name = declared.get("name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError("package.json needs an npm package name")
    modules, changes = _Modules(root, name, files), []
    for file in _patch_files(declared):
        patch = patches.read(root / modules.file(file))
        for row in patches.flattened(row for each in patch for row in each.get("insert") or ()):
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
    root: Path
    name: str
    files: Collection[str]

    def file(self, *candidates: str) -> str:
        """Only a file that the hash covers, so never one outside the package."""
        for path in map(posixpath.normpath, candidates):
            if path in self.files:
                return path
        raise ValueError(f"it does not hold {posixpath.normpath(candidates[0])}")

    def located(self, row: Row) -> Row:
        if inner := patches.members(row):
            row = row | {"config": [self.located(each) for each in inner]}
        return {"config": {}} | row | {"name": self._url(row.get("name"))}

    def _url(self, name: object) -> str:
        if not isinstance(name, str):
            raise ValueError("a row of its patch has no name")
        if name.startswith("cordis:"):
            return name
        specifier = _SPECIFIER.fullmatch(name)
        if specifier is None or ".." in name.split("/"):
            return (self.root / self.file(name)).as_uri()
        directory = (
            "." if specifier["package"] == self.name else f"node_modules/{specifier['package']}"
        )
        if posixpath.normpath(f"{directory}/package.json") not in self.files:
            return name  # One of dsh's own, or one that the person has installed in the profile.
        entries = _entries(_package_json(self.root / directory), "." + (specifier["path"] or ""))
        return (self.root / self.file(*(f"{directory}/{each}" for each in entries))).as_uri()


def _entries(declared: dict[str, Any], path: str) -> list[str]:
    """The files that Node would try for a package's `path`, which is `.` for its main module."""
    exports = declared.get("exports")
    if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
        exports = {".": exports}
    for key in sorted(exports, key=lambda key: ("*" in key, -len(key))):
        start, star, end = key.partition("*")
        if key == path or (star and path.startswith(start) and path.endswith(end)):
            target = exports[key]
            while isinstance(target, dict):
                target = next((target[each] for each in _CONDITIONS if each in target), None)
            if isinstance(target, str):
                return [target.replace("*", path.removeprefix(start).removesuffix(end))]
    entry = str(declared.get("main") or "index.js") if path == "." else path
    return [entry, f"{entry}.js", f"{entry}/index.js", *["index.mjs"] * (entry == "index.js")]
