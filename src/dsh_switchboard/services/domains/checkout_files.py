"""Listing a checkout's files without running git, which the sidecar never does by itself."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dsh_switchboard.services.domains import patterns

FILES_AT_MOST = 50_000
_NEVER_SOURCE = (".git", ".agents", "node_modules", "__pycache__")
_AT_ANY_DEPTH = "^(?:.+/)?"
_IGNORE_FILE_LIMIT = 64 * 1024

_Ignored = tuple[tuple[str, re.Pattern[str], list[str]], ...]
"""Each `.gitignore` above a folder: where it is, a quick test for any match, and its patterns."""


def _any_of(lines: list[str]) -> re.Pattern[str]:
    """For `match`. Those that start at any depth share that start, which is most of their cost."""
    sources = [patterns.compiled(each)[0].pattern for each in lines]
    anywhere = [it.removeprefix(_AT_ANY_DEPTH) for it in sources if it.startswith(_AT_ANY_DEPTH)]
    others = [
        it if it[0] == "^" else f".*{it}" for it in sources if not it.startswith(_AT_ANY_DEPTH)
    ]
    shared = [f"(?:.+/)?(?:{'|'.join(anywhere)})"] if anywhere else []
    return re.compile("|".join((*shared, *others)), re.DOTALL)


def _ignore_file(folder: str) -> list[str]:
    found, path = [], Path(folder, ".gitignore")
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = file.read(_IGNORE_FILE_LIMIT).splitlines()
            for line in lines:
                with suppress(ValueError):
                    found.append(patterns.checked(line.rstrip()))
    return found


def _walk(root: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    folders: list[tuple[str, str, _Ignored]] = [(root, "", ())]
    for folder, prefix, above in folders:
        ignored = (*above, (prefix, _any_of(own), own)) if (own := _ignore_file(folder)) else above
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (each for each in entries if each.name not in _NEVER_SOURCE):
                is_folder = entry.is_dir(follow_symlinks=False)
                path = prefix + unicodedata.normalize("NFC", entry.name) + "/" * is_folder
                if any(
                    quick.match(path[len(at) :]) and patterns.matches(lines, path[len(at) :])
                    for at, quick, lines in ignored
                ):
                    continue
                if is_folder:
                    folders.append((entry.path, path, ignored))
                else:
                    yield path, entry


def listed(root: str) -> dict[str, os.DirEntry[str]]:
    """By their paths from the root, less what git would ignore. The shallowest, if too many."""
    return dict(islice(_walk(root), FILES_AT_MOST))
