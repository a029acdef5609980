"""Finding the scripts that a check names: itself, or through make, npm or another shell script.

A file counts if it is run, is given as a tool's settings, or is what output is compared with. One
that is merely looked at, as in `ruff check app.py`, is the product. So is a program whose output
another command judges.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from dsh_switchboard.services.landing.guard import makefiles
from dsh_switchboard.services.landing.guard.commits import Commits

_DEPTH = 6
_SCRIPT_LIMIT_BYTES = 256 * 1024
# This splits a script into commands, and keeps what stands between them.
_BETWEEN_COMMANDS = re.compile(r"(&&|\|\||\$\((?!dirname)|[;&|\n`]|(?<!\S)[({](?=\s|\w))")
# The word after one of these, not counting options, is run.
_RUNS_NEXT_WORD = re.compile(
    r"(python|pypy)[\d.]*|(ba|da|z)?sh|source|\.|node|tsx|ts-node|bun|deno|ruby|perl|php|lua"
    r"|exec|env|time|timeout|nice|xargs|npx|if|then|else|do|while|!|\$.*|\d+[smh]?"
)
# The word after one of these is the option's value, as in `python -W error check.py`.
_OPTION_WITH_VALUE = re.compile(
    r"-[WXrnk]|-[a-z]*o|--(with|python|group|extra|project|directory|require|import|loader)"
)
_ASSIGNMENT = re.compile(r"\w+=")
_SETTINGS_OPTIONS = ("-c", "--config", "--config-file", "--rcfile", "--require", "--import")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all")
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--dir", "--cwd")
_COMPARES = ("diff", "cmp")
_JUDGES_OUTPUT = (*_COMPARES, "grep", "egrep", "jq")
_INTO_FILE = re.compile(r"(?<!2)>\s*([^\s>&]+)")
_SOUNDS_LIKE_A_JUDGE = re.compile(r"test|check|verif|valid|lint|spec|smoke|\bci\b", re.IGNORECASE)
_SHELL_SCRIPT = re.compile(rb"#!.*\b(ba|da|z)?sh\b")


@dataclass(frozen=True)
class _Use:
    """A file that a command uses, and the folder in which that command runs."""

    path: str
    folder: str
    kind: Literal["program", "makefile", "package", "data"] = "program"
    targets: tuple[str, ...] = ()


def _path(folder: str, written: str) -> str:
    return posixpath.normpath(posixpath.join(folder, written))


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command, comments=True)
    except ValueError:  # The split into commands has cut through a quoted text.
        words = command.replace('"', " ").replace("'", " ").split()
    return [word.rstrip(")") for word in words]


def _commands(script: str, folder: str) -> Iterator[tuple[list[str], str, bool]]:
    """Yield each command's words, its folder, and whether another command judges its output."""
    pieces = ["", *_BETWEEN_COMMANDS.split(script.replace("\\\n", " ")), "", ""]
    commands = {index: _words(pieces[index]) for index in range(1, len(pieces) - 2, 2)}
    judges = {index: it for index, it in commands.items() if it and it[0] in _JUDGES_OUTPUT}
    judged_files = {word for words in judges.values() for word in words} - {"/dev/null"}
    for index, words in commands.items():
        before, command, after = pieces[index - 1 : index + 2]
        if words[:1] == ["cd"] and words[1:] and "$" not in words[1]:
            folder = _path(folder, words[1])
        elif words:
            is_judged = (
                before in ("$(", "`")
                or (after == "|" and index + 2 in judges)
                or not judged_files.isdisjoint(_INTO_FILE.findall(command))
            )
            yield words, folder, is_judged


def _uses(script: str, start: str, own_folder: str = ".") -> Iterator[_Use]:
    """Yield what a script uses. `own_folder` is where the script itself lies."""
    commands = list(_commands(script, start))
    # A file that is compared with what is made of it, as in `sort a | diff - a`, is the product.
    inputs = {word for words, _, _ in commands if words[0] not in _COMPARES for word in words}
    for words, folder, is_judged in commands:
        if words[0] in _COMPARES:
            expected = (each for each in words[1:] if each not in inputs)
            yield from (_Use(_path(folder, each), folder, "data") for each in expected)
            continue
        is_run, option = True, ""
        for index, word in enumerate(words):
            name, _, value = word.partition("=")
            if name in _SETTINGS_OPTIONS and value:
                yield _Use(_path(folder, value), folder, "data")
            if word.startswith("-") or _ASSIGNMENT.match(word):
                option = word
                continue
            if is_run and option.endswith("c") and " " in word:  # As in `bash -c "make test"`.
                yield from _uses(word, folder, own_folder)
            elif is_run and (not is_judged or _SOUNDS_LIKE_A_JUDGE.search(word)):
                # After a `cd` in a subshell, or with a variable in front, the folder is uncertain.
                folders = {folder, start, own_folder} if "$" in word else {folder, start}
                yield from _run(word, option, words[index + 1 :], folders)
            elif option in _SETTINGS_OPTIONS:
                yield _Use(_path(folder, word), folder, "data")
            runs_next = _RUNS_NEXT_WORD.fullmatch(posixpath.basename(word))
            is_value = _OPTION_WITH_VALUE.fullmatch(option)
            is_run, option = word in ("run", "exec") or bool(is_run and (runs_next or is_value)), ""


def _run(program: str, option: str, arguments: list[str], folders: set[str]) -> Iterator[_Use]:
    name = posixpath.basename(program)
    given = dict(pairwise(arguments))
    targets = tuple(each for each in arguments if not each.startswith("-") and "=" not in each)
    for folder in folders:
        inner = _path(folder, next((given[it] for it in _FOLDER_OPTIONS if it in given), "."))
        if name in ("make", "gmake"):
            files = [given["-f"]] if "-f" in given else makefiles.NAMES
            yield from (_Use(_path(inner, each), inner, "makefile", targets) for each in files)
        elif name in _PACKAGE_MANAGERS:
            yield _Use(_path(inner, "package.json"), inner, "package", targets)
        elif option == "-m":
            module = _path(folder, program.replace(".", "/"))
            yield from (_Use(module + ending, folder) for ending in (".py", "/__main__.py"))
        else:
            without_variable = re.sub(r"^.*\$[^/]*/", "", program)
            yield _Use(_path(folder, without_variable), folder)


def _used_by(use: _Use, content: bytes) -> Iterator[_Use]:
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if use.kind == "makefile":
        for line in makefiles.recipes(text, use.targets):
            yield from _uses(line, use.folder)
        for name in makefiles.included(text):
            yield _Use(_path(use.folder, name), use.folder, "makefile", use.targets)
    elif use.kind == "package":
        with suppress(ValueError, AttributeError, RecursionError):
            wanted = {when + name for name in use.targets for when in ("pre", "", "post")}
            for name, script in json.loads(text).get("scripts", {}).items():
                if name in wanted:
                    yield from _uses(script, use.folder)
    elif use.path.endswith((".sh", ".bash")) or _SHELL_SCRIPT.match(content):
        yield from _uses(text, use.folder, posixpath.dirname(use.path))


@dataclass(frozen=True)
class Named:
    """The changed files that some commands name."""

    judges: set[str]
    programs: set[str]
    """Those that are run, and of which nothing says whether they judge or are the product."""


async def find(
    commits: Commits, commit: str, commands: Iterable[tuple[str, str]], changed: Collection[str]
) -> Named:
    """Find the files in `changed` that commands may use. Each command comes with its folder."""
    seen: set[_Use] = set()
    judges = set()
    new = {use for script, folder in commands if changed for use in _uses(script, folder)}
    for _ in range(_DEPTH):
        seen |= new
        files = {f"{commit}:{it.path}" for it in new if _may_name_others(it)}
        sizes = await commits.sizes(files)
        contents = await commits.read([it for it in sizes if sizes[it] <= _SCRIPT_LIMIT_BYTES])
        calls = [
            (use.path, further)
            for use in new
            for further in _used_by(use, contents.get(f"{commit}:{use.path}", b""))
        ]
        judges |= {path for path, it in calls if it.path in changed and it.path != path}
        new = {further for _caller, further in calls} - seen
    uses = [use for use in seen | new if use.kind != "package"]
    judges |= {
        it.path for it in uses if it.kind != "program" or _SOUNDS_LIKE_A_JUDGE.search(it.path)
    }
    named = {use.path for use in uses if use.path in changed}
    # Go runs a folder, as in `go run ./cmd/check`.
    in_go = {it for it in changed if it.endswith(".go") and posixpath.dirname(it) in judges}
    return Named(judges=named & judges | in_go, programs=named - judges)


def _may_name_others(use: _Use) -> bool:
    is_in_tree = not use.path.startswith(("/", "..")) and use.path != "."
    return is_in_tree and not use.path.endswith((".py", ".js"))


def mentioned(commands: Iterable[tuple[str, str]]) -> set[str]:
    """Return every word of these commands as a path, as `tests/test_a.py` in a pytest command."""
    return {
        _path(folder, word.partition("::")[0])
        for script, start in commands
        for words, folder, _is_judged in _commands(script, start)
        for word in words
    }
