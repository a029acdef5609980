"""Reads a repository's instructions for a client: its own kind of file, or else the other's.

A client would read them by itself only together with the repository's hooks and MCP servers.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core import credentials
from dsh_switchboard.core.agents import Client
from dsh_switchboard.services.agents.clients.sandbox import Sandbox

_CLAUDES = ("CLAUDE.md", ".claude/CLAUDE.md")
_CODEXS = ("AGENTS.override.md", "AGENTS.md")
_NAMES: dict[Client, tuple[str, ...]] = {
    "claude-code": (*_CLAUDES, *_CODEXS),
    "codex": (*_CODEXS, *_CLAUDES),
}
_FILE_BYTES = 64 * 1024
_FILES = 20
# In a CLAUDE.md, `@docs/style.md` brings in another file, unless it is written as code.
_IMPORT = re.compile(r"(?<!\S)@(\S*[^\s.,;:!?)])")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)

_SURROUNDINGS = (
    "Nobody can answer a prompt for permission. Your commands and edits can write only where you "
    "work, a package cache and $TMPDIR, and never .claude, .codex, .mcp.json or git's settings. "
    "Background commands end with your turn, and $TMPDIR is then emptied. Before you work in a "
    "subdirectory, read any CLAUDE.md or AGENTS.md that it has."
)


def _text_of(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_FILE_BYTES).decode("utf-8-sig", errors="replace").strip()
    return ""


def _files(client: Client, sandbox: Sandbox) -> Iterator[tuple[Path, str]]:
    """Yield the file of each directory from the repository's top down, and those it imports."""
    levels = [sandbox.directory, *sandbox.directory.parents]
    top = next((each for each in levels if (each / ".git").exists()), sandbox.directory)

    def read(path: Path) -> str:
        with suppress(OSError, ValueError, RuntimeError):
            if path.resolve().is_relative_to(top.resolve()) and sandbox.may_read(path.resolve()):
                return _text_of(path)
        return ""

    pending = []
    for level in reversed(levels[: levels.index(top) + 1]):
        pending += [level / name for name in _NAMES[client] if read(level / name)][:1]
    seen: set[Path] = set()
    while pending and len(seen) < _FILES:
        path = pending.pop(0)
        if (text := read(path)) and path.resolve() not in seen:
            seen.add(path.resolve())
            yield path.resolve().relative_to(top.resolve()), text
            pending += [path.parent / name for name in _IMPORT.findall(_CODE.sub("", text))]


def for_agent(client: Client, sandbox: Sandbox) -> str:
    """Return all that is added to a client's system prompt."""
    parts = [_SURROUNDINGS]
    # Codex reads the person's own file by itself.
    if client == "claude-code" and (own := _text_of(credentials.client_homes()[0] / "CLAUDE.md")):
        parts.append(f"The person's instructions for all their projects:\n{own}")
    for path, text in _files(client, sandbox):
        parts.append(f"The project's instructions, from {path}:\n{text}")
    return "\n\n".join(parts)
