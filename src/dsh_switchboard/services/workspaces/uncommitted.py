"""Finds the files of a checkout that its last commit lacks, or has in another version.

`git status` would run the filters that the repository's settings name, outside any sandbox. So this
only has git list its index, and compares the files itself.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.services.workspaces.reading_git import read_only_git

# This matches a plain file in `git ls-files --stage --debug -z`: its hash, path, time and size.
_ENTRY = re.compile(
    r"^100\d+ (\w+) \d\t([^\0]*)\0.*\n +mtime: (\d+):(\d+)\n.*\n.*\n +size: (\d+)", re.M
)


def paths(top: Path) -> list[str]:
    """Return what is new, staged or edited. A new folder stands for all that is in it."""
    untracked = ("--others", "--exclude-standard", "--directory", "--no-empty-directory")
    listed = read_only_git(top, "ls-files", "-z", *untracked)
    listed += read_only_git(top, "diff-index", "-z", "--cached", "--name-only", "HEAD", "--")
    found = set(listed.split("\0")) - {""}
    entries = read_only_git(top, "ls-files", "--stage", "--debug", "-z")
    for blob, name, seconds, nanoseconds, size in _ENTRY.findall(entries):
        with suppress(OSError):  # A sparse checkout lacks some files.
            status = (top / name).lstat()
            stamp = (int(seconds) * 10**9 + int(nanoseconds), int(size))
            if (status.st_mtime_ns, status.st_size) != stamp and _differs(top / name, blob):
                found.add(name)
    return sorted(found)


def _differs(path: Path, blob: str) -> bool:
    """Return whether a file that has been touched no longer has the bytes of a git blob."""
    if path.is_symlink() or not path.is_file():
        return True
    header = f"blob {path.stat().st_size}\0".encode()
    with path.open("rb") as file:
        algorithm = "sha1" if len(blob) == 40 else "sha256"
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, header)).hexdigest() != blob
