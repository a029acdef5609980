"""Refuses a client's tool call that names Switchboard's home, or runs a command of the person's.

The guard reads a call as it is written. So it stops a mistaken or misled model, and is no sandbox.
It runs in the hook itself, so that it needs neither a server nor the store.
"""

# ruff: noqa: PTH111, PTH118, PTH119, PTH207 - pathlib is slow to import

import glob
import os
import re
import shlex
from collections.abc import Iterator
from itertools import groupby, islice

from dsh_switchboard.entrypoints import agent_commands
from dsh_switchboard.entrypoints.mcp import events
from dsh_switchboard.entrypoints.mcp.events import Json

_AGENTS = {"claude-code": "Claude Code", "codex": "Codex"}
_SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")
_PATH_KEYS = ("file_path", "notebook_path", "path", "workdir")
_HOME_VARIABLE = "DSH_SWITCHBOARD_HOME"
_OPERATORS = ";&|()<>`\n"
# The body of a here-document is data. The second group is the rest of the line that opens it.
_HERE_DOCUMENT = re.compile(
    r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?^\s*\1$", re.DOTALL | re.MULTILINE
)
# These words can stand ahead of the program that a command runs: wrappers such as `sudo`, the
# shell's keywords, and a wrapper's options and values, as in `timeout -s KILL 5s`.
_PREFIX = re.compile(
    r"env|sudo|nohup|setsid|exec|command|time|timeout|nice|xargs|uvx?|pipx|run|python[\d.]*"
    r"|if|then|else|do|while|until|[!{]|-.*|[\d.]+[smh]?|[A-Z_][A-Z_\d]*"
)
_ASSIGNMENT = re.compile(r"\w+=")
_OUR_PROGRAM = re.compile(r"(dsh_)?switchboard(\.exe)?")
_SHELL = re.compile(r"(ba|z|da|k|fi)?sh|eval")
_SEARCH = re.compile(r"rg|ag|[ef]?grep")
# At most this many of a wildcard's matches are looked at, so that the hook stays quick.
_MATCHES_TRIED = 200
# Commands inside `bash -c` or `eval` are followed to this depth.
_NESTING = 3


def _tokens(line: str) -> list[str]:
    """Split a shell's command line into words and operators."""
    lexer = shlex.shlex(_HERE_DOCUMENT.sub(r"\2", line), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.name == "nt":
        lexer.escape = ""  # A backslash is part of a path there.
    try:
        return list(lexer)
    except ValueError:  # A quote is not closed, so the line is split with its quotes ignored.
        return re.findall(r"[;&|()<>`\n]|[^\s;&|()<>`'\"]+", line)


def _is_operator(token: str) -> bool:
    return bool(token) and not token.strip(_OPERATORS)


def _commands(line: str, depth: int = 0) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each command in a line as two lists: all its words, and those from its program on."""
    for is_operator, group in groupby(_tokens(line), _is_operator):
        if is_operator:
            continue
        words = list(group)
        rest = words
        while rest and (_ASSIGNMENT.match(rest[0]) or _PREFIX.fullmatch(os.path.basename(rest[0]))):
            rest = rest[1:]
        yield words, rest
        if rest and _SHELL.fullmatch(os.path.basename(rest[0])) and depth < _NESTING:
            yield from _commands(" ".join(rest[1:]), depth + 1)


def _is_the_persons(words: list[str]) -> bool:
    """Return whether the words run a `switchboard` command that is closed to agents."""
    if not (words and _OUR_PROGRAM.fullmatch(os.path.basename(words[0]))):
        return False
    flags = {each for each in words[1:] if each.startswith("--")}
    names = tuple(each for each in words[1:] if not each.startswith("-"))
    if not names or "--help" in flags:
        return False
    # A command's name has one word or two. `mcp` alone is open, but `mcp install` must not pass
    # for it. After `mcp --name`, the second word is that option's value.
    name_lengths = (2,) if names[0] == "mcp" and "--name" not in flags else (1, 2)
    return not any(agent_commands.is_open_to_agents(names[:size], flags) for size in name_lengths)


def _paths_named_by(word: str, cwd: str, home: str) -> Iterator[str]:
    """Yield the files that a word could name, with their links followed."""
    # Setting the home's variable for a command opens no file, and no path holds a NUL.
    if word.startswith(f"{_HOME_VARIABLE}=") or "\0" in word:
        return
    word = re.sub(r"^[\w-]+=", "", word)  # Of `--option=path` or `NAME=path`, keep the path.
    # `$DSH_SWITCHBOARD_HOME` is expanded here, since the hook's environment may lack it.
    word = re.sub(rf"\$\{{?{_HOME_VARIABLE}\}}?", lambda _: home, word)
    path = os.path.join(cwd, os.path.expanduser(os.path.expandvars(word)))
    # Expanding a wildcard reads the disk, so it is done only if it can lead outside the project.
    matches = glob.iglob(path) if word.startswith(("/", "~", "$", ".")) else ()
    for each in (path, *islice(matches, _MATCHES_TRIED)):
        yield os.path.normcase(os.path.realpath(each))


def _contains(folder: str, path: str) -> bool:
    # Each gets a closing separator, so that `/a/b` does not seem to contain `/a/bc`.
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _searched_folders(words: list[str]) -> list[str]:
    """Return the folders that a command such as grep would search, hidden subfolders included.

    A search that skips hidden folders, or does not descend at all, gives none.
    """
    if not (words and _SEARCH.fullmatch(os.path.basename(words[0]))):
        return []
    program, *arguments = words
    deep_option = r"-\w*[rR]\w*|--recursive" if "grep" in program else r"--hidden|-\.|-uu+"
    if not any(re.fullmatch(deep_option, each) for each in arguments):
        return []
    operands = [each for each in arguments if not each.startswith("-")]
    return operands[1:] or ["."]  # The first operand is the pattern.


def refusal(home: str, client: str, event: Json) -> str | None:
    """Return why this tool call may not run, or None."""
    given = events.tool_input(event)
    cwd = str(event.get("cwd") or "")
    tool = event.get("tool_name")
    if events.our_tool(event):
        return None
    # `named` collects every word that may be a path, and `searched` the folders that are searched.
    named = [given[key] for key in _PATH_KEYS if isinstance(given.get(key), str)]
    named += events.edited_paths(event)
    searched = [str(given.get("path") or ".")] if tool == "Grep" else []
    line = str(given.get("command")) if tool in _SHELL_TOOLS else ""
    for words, from_program in _commands(line):
        if _is_the_persons(from_program):
            return agent_commands.refusal(_AGENTS[client])
        # A program's bare name is left out: the shell finds it on PATH, not in the directory.
        program = from_program[0] if from_program else None
        named += (word for word in words if word != program or os.path.basename(word) != word)
        searched += _searched_folders(from_program)
    real_home = os.path.normcase(os.path.realpath(home))
    named_paths = (path for word in named for path in _paths_named_by(word, cwd, home))
    searched_paths = (path for word in searched for path in _paths_named_by(word, cwd, home))
    names_home = any(_contains(real_home, path) for path in named_paths)
    searches_home = any(_contains(folder, real_home) for folder in searched_paths)
    if not (names_home or searches_home):
        return None
    advice = " Search a folder that does not hold it." if searches_home else ""
    return (
        f"Not run: this would reach {home}, Switchboard's home, which is closed to agents. "
        f"Switchboard's tools give what you may have from it.{advice}"
    )
