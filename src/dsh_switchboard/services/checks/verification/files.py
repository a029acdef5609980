"""Whether a file exists, and which of its lines hold a text."""

import stat
import sys
from pathlib import Path
from typing import TextIO

from anyio import from_thread

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import printable
from dsh_switchboard.services.checks.verification.claims import Verdict

FILE_LIMIT_BYTES = 2**30
CHUNK_CHARACTERS = 2**18
_LINES_SHOWN = 10
_EXCERPT = 160
_MISSING = Verdict(False, "ENOENT: file does not exist")


def find(path: Path) -> Verdict:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    kind = "directory" if stat.S_ISDIR(status.st_mode) else "file"
    modified = iso(status.st_mtime_ns // 1_000_000)
    return Verdict(True, f"path={path}\nsize={status.st_size}\nmtime={modified}\ntype={kind}")


def search(path: Path, target: str) -> Verdict:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        raise Refusal("check-failed", f"{path} is not a regular file.")
    if status.st_size > FILE_LIMIT_BYTES:
        raise Refusal("too-large", f"{path} is over the limit of 1 GiB.")
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        _require_unmoved(stream, path)
        count, shown, is_text = _scan(stream, target)
    caveat = "" if is_text else "; the file is binary, or its text is not UTF-8"
    evidence = "\n".join(shown) or f"no line contains the target{caveat}"
    return Verdict(count > 0, evidence, path=str(path), hit_count=count)


def _require_unmoved(stream: TextIO, path: Path) -> None:
    """A background job could have put a link on the way since the path was checked."""
    opened = Path("/proc/self/fd", str(stream.fileno()))
    if sys.platform == "linux" and opened.readlink() != path:
        raise Refusal("check-failed", f"{path} was replaced while it was checked. Try again.")


def _scan(stream: TextIO, target: str) -> tuple[int, list[str], bool]:
    """Count the lines that hold `target`, in constant memory however long a line is."""
    count, line, last_hit, unfinished, is_text = 0, 1, 0, "", True
    shown: list[str] = []
    while chunk := stream.read(CHUNK_CHARACTERS) + stream.readline(_EXCERPT):
        from_thread.check_cancelled()
        is_text = is_text and "\ufffd" not in chunk and "\x00" not in chunk
        text, position = unfinished + chunk, 0
        while (found := text.find(target, position)) >= 0:
            line += text.count("\n", position, found)
            end = text.find("\n", found)
            position = len(text) if end < 0 else end
            if line != last_hit:
                count, last_hit = count + 1, line
                if count <= _LINES_SHOWN:
                    shown.append(f"{line}: {_excerpt(text, found, len(target), position)}")
        line += text.count("\n", position)
        unfinished = text[-(len(target) + _EXCERPT) :].rpartition("\n")[2]
    return count, shown, is_text


def _excerpt(text: str, found: int, length: int, line_end: int) -> str:
    """The start of the line, or else the part of it around the hit."""
    start = text.rfind("\n", 0, found) + 1
    if found + length > start + _EXCERPT:
        start = max(start, found - _EXCERPT // 4)
    return printable(text[start : min(line_end, start + _EXCERPT)])
