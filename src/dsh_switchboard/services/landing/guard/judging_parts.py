"""Files of which only a part is on the judging side, such as `pyproject.toml`.

The rest of such a file, as with a new dependency, must stay when that part is put back.
"""

import configparser
import io
import json
import re
from collections.abc import Callable, MutableMapping
from pathlib import PurePosixPath
from typing import Any

Splice = Callable[[str, str], str]
"""Given two versions of a file, it returns the first with the judging part of the second."""

_PYPROJECT = """
    tool.pytest tool.coverage tool.tox tool.ruff tool.mypy tool.pyright tool.basedpyright tool.ty
    tool.pyrefly tool.pylint tool.flake8 tool.black tool.isort tool.bandit tool.importlinter
    tool.poe tool.taskipy tool.pdm.scripts tool.rye.scripts tool.pixi.tasks tool.hatch.envs
    project.entry-points.pytest11 tool.poetry.plugins.pytest11
"""
_PACKAGE = """
    scripts jest vitest mocha ava tap c8 nyc tsd babel eslintConfig eslintIgnore prettier xo
    standard stylelint wireit
"""
_CARGO = """
    test lints lib.test lib.doctest lib.harness package.autotests profile.test workspace.lints
    workspace.default-members workspace.exclude
"""
_SETUP_SECTIONS = ("tool:pytest", "flake8", "mypy", "coverage:", "isort", "pycodestyle", "tox:")
# This matches the start of one of a Rust file's own modules of tests.
_RUST_TESTS = re.compile(
    r"^#\[cfg\((?:test|all\(test,.*\))\)\]\s*(?:#\[.*\]\s*){0,9}(?:pub(?:\(\w+\))? )?mod \w+\s*\{",
    re.MULTILINE,
)
# This matches a brace, or else a comment, a string or a character, in which one does not count.
_RUST_BRACE = re.compile(
    r"""[{}]|//[^\n]*|/\*.*?(?:\*/|\Z)|\b[bc]?r(#{0,255})".*?(?:"\1|\Z)"""
    r"""|"(?:\\.|[^"\\])*"?|'\\?.'""",
    re.DOTALL,
)


def _holder(table: Any, key: list[str], *, create: bool = False) -> MutableMapping[str, Any]:
    """Return the table that has the last part of a dotted key, or an empty one if there is none."""
    for part in key[:-1]:
        if create and part not in table:
            table[part] = {}
        table = table.get(part)
        if not isinstance(table, MutableMapping):
            return {}
    if not isinstance(table, MutableMapping):
        raise ValueError("The file is not a table.")
    return table


def _copy_keys(into: Any, source: Any, keys: str) -> bool:
    """Give one document the other's values for these keys. Return whether that has changed it."""
    has_changed = False
    for key in (each.split(".") for each in keys.split()):
        wanted = _holder(source, key).get(key[-1])
        if wanted == _holder(into, key).get(key[-1]):
            continue
        has_changed = True
        if wanted is None:
            del _holder(into, key)[key[-1]]
        else:
            _holder(into, key, create=True)[key[-1]] = wanted
    return has_changed


def _toml(keys: str) -> Splice:
    def splice(text: str, other: str) -> str:
        import tomlkit.exceptions  # Most sidecars never need it, and it takes memory.

        try:
            document = tomlkit.parse(text).unwrap()
            has_changed = _copy_keys(document, tomlkit.parse(other).unwrap(), keys)
            return tomlkit.dumps(document) if has_changed else text
        except tomlkit.exceptions.TOMLKitError as error:
            raise ValueError(error) from error

    return splice


def _package_json(text: str, other: str) -> str:
    document = json.loads(text or "{}")
    if not _copy_keys(document, json.loads(other or "{}"), _PACKAGE):
        return text
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _setup_cfg(text: str, other: str) -> str:
    def read(content: str) -> tuple[configparser.RawConfigParser, dict[str, dict[str, str]]]:
        parser = configparser.RawConfigParser(strict=False)
        parser.optionxform = str  # type: ignore[method-assign, assignment]
        parser.read_string(content)
        judging = [name for name in parser.sections() if name.startswith(_SETUP_SECTIONS)]
        return parser, {name: dict(parser[name]) for name in judging}

    (parser, present), (_, wanted) = read(text), read(other)
    if present == wanted:
        return text
    for name in present:
        parser.remove_section(name)
    parser.read_dict(wanted)
    written = io.StringIO()
    parser.write(written)
    return written.getvalue()


def _split_rust(source: str) -> tuple[str, list[str]]:
    """Return a Rust file without its modules of tests, and those modules."""
    code, modules, position = [], [], 0
    while start := _RUST_TESTS.search(source, position):
        code.append(source[position : start.start()])
        depth, position = 1, len(source)
        for token in _RUST_BRACE.finditer(source, start.end()):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                position = token.end()
                break
        modules.append(source[start.start() : position])
    return "".join([*code, source[position:]]), modules


def _rust(text: str, other: str) -> str:
    (code, present), (_, wanted) = _split_rust(text), _split_rust(other)
    return text if present == wanted else "\n\n".join([code.rstrip(), *wanted]) + "\n"


_SPLICE_BY_NAME: dict[str, Splice] = {
    "pyproject.toml": _toml(_PYPROJECT),
    "Cargo.toml": _toml(_CARGO),
    "package.json": _package_json,
    "setup.cfg": _setup_cfg,
}


def has_settings(path: str) -> bool:
    return PurePosixPath(path).name in _SPLICE_BY_NAME


def has_own_tests(path: str) -> bool:
    return path.endswith(".rs")


def with_part_of(path: str, content: bytes, other: bytes) -> bytes:
    """Return a file with the judging part of another version. If they agree, it is unchanged.

    A file that cannot be read counts as judging in its entirety.
    """
    splice = _rust if has_own_tests(path) else _SPLICE_BY_NAME[PurePosixPath(path).name]
    try:
        text = content.decode("utf-8-sig")
        spliced = splice(text, other.decode("utf-8-sig"))
        return content if spliced == text else spliced.encode()
    except (ValueError, RecursionError, configparser.Error):
        return other
