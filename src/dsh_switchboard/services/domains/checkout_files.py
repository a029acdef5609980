"""Lists a checkout's files, so that a domain's patterns can be tried against them.

It applies `.gitignore` files itself. Running git outside the sandbox is not safe, since a
repository's configuration can name programs.
"""

import os
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dsh_switchboard.services.domains import patterns

FILES_AT_MOST = 50_000
_NEVER_SOURCE = (".git", ".agents", "node_modules", "__pycache__")
_AT_ANY_DEPTH = "^(?:.+/)?"
"""How the regular expression of a pattern starts if the pattern can match in any folder."""
_IGNORE_FILE_LIMIT = 64 * 1024


class _IgnoreFile(NamedTuple):
    """The patterns of one `.gitignore`."""

    prefix: str
    """The path of its folder from the checkout's root, with a closing slash unless it is empty."""
    any_match: re.Pattern[str]
    """A quick test of whether any of the patterns matches, which spares trying each in turn."""
    lines: list[str]

    def ignores(self, path: str) -> bool:
        relative = path[len(self.prefix) :]
        return bool(self.any_match.match(relative)) and patterns.matches(self.lines, relative)


def _any_of(lines: list[str]) -> re.Pattern[str]:
    """Combine patterns into one expression whose `match` succeeds if any of them matches."""
    at_any_depth = []
    alternatives = []
    for line in lines:
        regex, _ = patterns.compiled(line)
        source = regex.pattern
        if source.startswith(_AT_ANY_DEPTH):
            at_any_depth.append(source.removeprefix(_AT_ANY_DEPTH))
        elif source.startswith("^"):
            alternatives.append(source)
        else:
            alternatives.append(f".*{source}")  # It is written for `search`, not `match`.
    if at_any_depth:
        # Skipping the leading folders is most of the cost of these, so they do it only once.
        alternatives.insert(0, f"(?:.+/)?(?:{'|'.join(at_any_depth)})")
    return re.compile("|".join(alternatives), re.DOTALL)


def _read_gitignore(folder: str) -> list[str]:
    """Return the usable patterns of a folder's `.gitignore`, or none if it cannot be read."""
    found = []
    path = Path(folder, ".gitignore")
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = file.read(_IGNORE_FILE_LIMIT).splitlines()
            for line in lines:
                with suppress(ValueError):
                    found.append(patterns.checked(line.rstrip()))
    return found


def _walk(root: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each file that is not ignored, with its path from the root, shallowest first."""
    # Each item has a folder, its path from the root, and the ignore files that apply in it.
    folders: deque[tuple[str, str, list[_IgnoreFile]]] = deque([(root, "", [])])
    while folders:
        folder, prefix, ignore_files = folders.popleft()
        if lines := _read_gitignore(folder):
            ignore_files = [*ignore_files, _IgnoreFile(prefix, _any_of(lines), lines)]
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in _NEVER_SOURCE:
                    continue
                is_folder = entry.is_dir(follow_symlinks=False)
                path = prefix + unicodedata.normalize("NFC", entry.name)
                if is_folder:
                    path += "/"
                if any(each.ignores(path) for each in ignore_files):
                    continue
                if is_folder:
                    folders.append((entry.path, path, ignore_files))
                else:
                    yield path, entry


def listed(root: str) -> dict[str, os.DirEntry[str]]:
    """Return the files that git would not ignore, by their paths from the root.

    If there are more than `FILES_AT_MOST`, the deepest are left out.
    """
    return dict(islice(_walk(root), FILES_AT_MOST))
