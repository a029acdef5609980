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
# These words can stand ahead of the program that a command runs.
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
    except ValueError:  # A quote is not closed.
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
    lengths = (2,) if names[0] == "mcp" and "--name" not in flags else (1, 2)
    return not any(agent_commands.is_open_to_agents(names[:size], flags) for size in lengths)


def _places(word: str, cwd: str, home: str) -> Iterator[str]:
    """Yield the files that a word could name, with their links followed."""
    if word.startswith(f"{_HOME_VARIABLE}=") or "\0" in word:
        return
    word = re.sub(r"^[\w-]+=", "", word)  # Of `--option=path` or `NAME=path`, keep the path.
    word = re.sub(rf"\$\{{?{_HOME_VARIABLE}\}}?", lambda _: home, word)
    path = os.path.join(cwd, os.path.expanduser(os.path.expandvars(word)))
    # Only a pattern that starts outside the project is worth a look at the disk.
    matches = glob.iglob(path) if word.startswith(("/", "~", "$", ".")) else ()
    for each in (path, *islice(matches, _MATCHES_TRIED)):
        yield os.path.normcase(os.path.realpath(each))


def _contains(folder: str, path: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _searched(words: list[str]) -> list[str]:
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
    given, cwd, tool = events.tool_input(event), str(event.get("cwd") or ""), event.get("tool_name")
    if events.our_tool(event):
        return None
    named = [given[key] for key in _PATH_KEYS if isinstance(given.get(key), str)]
    named += events.edited_paths(event)
    searched = [str(given.get("path") or ".")] if tool == "Grep" else []
    line = str(given.get("command")) if tool in _SHELL_TOOLS else ""
    for words, from_program in _commands(line):
        if _is_the_persons(from_program):
            return agent_commands.refusal(_AGENTS[client])
        # A program's bare name is looked for on the path, and not in the working directory.
        program = from_program[0] if from_program else None
        named += (it for it in words if it != program or os.path.basename(it) != it)
        searched += _searched(from_program)
    real_home = os.path.normcase(os.path.realpath(home))
    is_named = any(_contains(real_home, it) for word in named for it in _places(word, cwd, home))
    is_searched = any(
        _contains(it, real_home) for word in searched for it in _places(word, cwd, home)
    )
    if not (is_named or is_searched):
        return None
    advice = " Search a folder that does not hold it." if is_searched else ""
    return (
        f"Not run: this would reach {home}, Switchboard's home, which is closed to agents. "
        f"Switchboard's tools give what you may have from it.{advice}"
    )
