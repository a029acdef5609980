"""Verifying that a file exists, or that a line of it holds a text."""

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
_EXCERPT_CHARACTERS = 160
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
        _require_opened_at(stream, path)
        count, shown, is_text = _scan(stream, target)
    caveat = "" if is_text else "; the file is binary, or its text is not UTF-8"
    evidence = "\n".join(shown) or f"no line contains the target{caveat}"
    return Verdict(count > 0, evidence, path=str(path), hit_count=count)


def _require_opened_at(stream: TextIO, path: Path) -> None:
    """Refuse unless the open file is really at `path`.

    Since the path was found to be inside the workspace, a background command may have swapped one
    of its folders for a link that leads out.
    """
    opened = Path("/proc/self/fd", str(stream.fileno()))
    if sys.platform == "linux" and opened.readlink() != path:
        raise Refusal("check-failed", f"{path} was replaced while it was checked. Try again.")


def _scan(stream: TextIO, target: str) -> tuple[int, list[str], bool]:
    """Search a file in chunks, so that a long line takes no more memory than a short one.

    Return how many lines hold `target`, excerpts of the first few, and whether the file is text.
    """
    count = 0
    shown: list[str] = []
    is_text = True
    line = 1
    line_of_last_hit = 0
    unfinished = ""  # This is the end of the last chunk, in which a hit may have begun.
    # Each chunk runs a little further into its last line, so that an excerpt is seldom cut short.
    while chunk := stream.read(CHUNK_CHARACTERS) + stream.readline(_EXCERPT_CHARACTERS):
        from_thread.check_cancelled()
        is_text = is_text and "\ufffd" not in chunk and "\x00" not in chunk
        text = unfinished + chunk
        position = 0
        while (found := text.find(target, position)) >= 0:
            line += text.count("\n", position, found)
            end = text.find("\n", found)
            position = len(text) if end < 0 else end
            if line != line_of_last_hit:
                count += 1
                line_of_last_hit = line
                if count <= _LINES_SHOWN:
                    shown.append(f"{line}: {_excerpt(text, found, len(target), position)}")
        line += text.count("\n", position)
        unfinished = text[-(len(target) + _EXCERPT_CHARACTERS) :].rpartition("\n")[2]
    return count, shown, is_text


def _excerpt(text: str, found: int, length: int, line_end: int) -> str:
    """Return the start of the hit's line or, if the hit is further on, the part around it.

    The hit begins at the index `found` of `text`, and has `length` characters.
    """
    start = text.rfind("\n", 0, found) + 1
    if found + length > start + _EXCERPT_CHARACTERS:
        start = max(start, found - _EXCERPT_CHARACTERS // 4)
    return printable(text[start : min(line_end, start + _EXCERPT_CHARACTERS)])
