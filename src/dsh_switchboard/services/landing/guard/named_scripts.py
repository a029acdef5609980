"""Finding the scripts that a check names: itself, or through make, npm or another shell script.

Only a file that is run counts, or that is given as a tool's settings. One that is merely looked at,
as in `ruff check app.py`, is the product.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from dsh_switchboard.services.landing.guard import makefiles
from dsh_switchboard.services.landing.guard.trees import Trees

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
_JUDGES_OUTPUT = re.compile(r"\s*(e?grep|diff|cmp|jq)\b")
_SOUNDS_LIKE_A_JUDGE = re.compile(r"test|check|verif|valid|lint|spec|\bci\b", re.IGNORECASE)
_SHELL_SCRIPT = re.compile(rb"#!.*\b(ba|da|z)?sh\b")


@dataclass(frozen=True)
class _Use:
    """A file that a command uses, and the folder in which that command runs."""

    path: str
    folder: str
    kind: Literal["program", "makefile", "package"] = "program"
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
    for index in range(1, len(pieces) - 2, 2):
        before, command, after, following = pieces[index - 1 : index + 3]
        words = _words(command)
        if words[:1] == ["cd"] and words[1:] and "$" not in words[1]:
            folder = _path(folder, words[1])
        elif words:
            is_judged = before in ("$(", "`") or (after == "|" and _JUDGES_OUTPUT.match(following))
            yield words, folder, bool(is_judged)


def _uses(script: str, start: str, own_folder: str = ".") -> Iterator[_Use]:
    """Yield what a script uses. `own_folder` is where the script itself lies."""
    for words, folder, is_judged in _commands(script, start):
        is_run, option = True, ""
        for index, word in enumerate(words):
            name, _, value = word.partition("=")
            if name in _SETTINGS_OPTIONS and value:
                yield _Use(_path(folder, value), folder)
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
                yield _Use(_path(folder, word), folder)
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


async def find(trees: Trees, commit: str, commands: Iterable[tuple[str, str]]) -> set[str]:
    """Return the paths that these commands may run. Each comes with the folder that it runs in."""
    seen: set[_Use] = set()
    new = {use for script, folder in commands for use in _uses(script, folder)}
    for _ in range(_DEPTH):
        seen |= new
        files = {f"{commit}:{it.path}" for it in new if _may_name_others(it)}
        sizes = await trees.sizes(files)
        contents = await trees.read([it for it in sizes if sizes[it] <= _SCRIPT_LIMIT_BYTES])
        new = {
            further
            for use in new
            for further in _used_by(use, contents.get(f"{commit}:{use.path}", b""))
        } - seen
    return {use.path for use in seen | new if use.kind != "package"}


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
