"""Finds out whether a package in a cache has been changed since it was downloaded."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.text import digest

# These match the packages that their manager uses as it finds them, with no check against a hash.
_UNVERIFIED = re.compile(
    r"uv/archive-v\d+/[^/]+|pip/wheels/.*\.whl|poetry/artifacts/.*\.whl|yarn/classic/v\d+/npm-[^/]+"
    r"|yarn/cache/[^/]+\.zip|corepack/v\d+/[^/]+/\d[^/]*|go/pkg/mod/(?!cache/).*@[^/]+"
    r"|cargo/registry/src/[^/]+/[^/]+|cargo/git/checkouts/[^/]+/[^/]+|pre-commit/repo[^/]+"
    r"|pnpm-home/\.tools/[^/]+/[^/]+|maven/.*\.jar|gradle/caches/modules-2/files-[^/]+/.*\.jar"
)
# No such package lies in these folders, which can be large.
_WITHOUT_PACKAGES = re.compile(
    r"npm|pnpm|pip/http[^/]*|go/build|go/pkg/mod/cache|gradle/caches/(?!modules-2)[^/]+"
)

Seals = dict[str, list[str]]
"""For each package's path, a hash of its files' times of change, and one of their contents."""


def compare(cache: Path, known: Seals) -> tuple[Seals, set[str]]:
    """Return the seals of a cache's packages, and the known ones that have changed or gone."""
    seals = {}
    for name in _packages_in(cache):
        with suppress(OSError):
            files = _files_of(cache / name)
            # A program can set a file's time of modification, but not its time of change. That
            # also moves when uv links one file into two packages, so then the contents decide.
            times = digest([(str(each), each.lstat().st_ctime_ns) for each in files])
            is_untouched = name in known and known[name][0] == times
            seals[name] = known[name] if is_untouched else [times, _hash_of(files)]
    return seals, {name for name in known if name not in seals or seals[name][1] != known[name][1]}


def _packages_in(folder: Path, prefix: str = "") -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            name = prefix + entry.name
            if _UNVERIFIED.fullmatch(name):
                yield name
            elif entry.is_dir(follow_symlinks=False) and not _WITHOUT_PACKAGES.fullmatch(name):
                yield from _packages_in(Path(entry), f"{name}/")


def _files_of(package: Path) -> list[Path]:
    """Return a package's files and links, or itself if it is no folder."""
    if package.is_symlink() or not package.is_dir():
        return [package]
    found = []
    for top, folders, files in os.walk(package):
        links = [name for name in folders if Path(top, name).is_symlink()]
        found += [Path(top, name) for name in (*files, *links)]
    return sorted(found)


def _hash_of(files: list[Path]) -> str:
    hashes = []
    for path in files:
        mode = path.lstat().st_mode
        content = str(path.readlink()) if stat.S_ISLNK(mode) else ""
        if stat.S_ISREG(mode):
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        hashes.append((str(path), mode, content))
    return digest(hashes)
