"""What an agent is told of a task's earlier attempts, with no part of a log told twice."""

import re
from collections.abc import Sequence
from itertools import groupby

from dsh_switchboard.core.text import shorten_middle
from dsh_switchboard.features.teams.tasks import history

_CHARACTERS = 4000
# Lines with fewer characters in all may be alike by chance, and explain their neighbours.
_SHORTEST_REPEAT = 200
# These differ between two runs that fail in the same way: times, addresses, threads, places.
_INCIDENTAL = re.compile(
    r"\b\d[\d.]{0,12} ?m?s\b|0x[0-9a-f]{6,16}|\(\d{1,9}\) panicked|/\d{1,3}-agent/"
)
_AS_BELOW = "[This part is as in a later attempt, below.]"


def describe(entries: Sequence[history.Entry]) -> list[str]:
    """Return a paragraph for each of a task's failures and notes, which are given oldest first."""
    paragraphs: list[str] = []
    told_later: list[str] = []
    for entry in reversed(entries):
        # A check's summary is at the end of its output.
        text = shorten_middle(entry.text or "", _CHARACTERS, for_end=_CHARACTERS // 8)
        if entry.event == "failed":
            heading = f"An earlier attempt by {entry.actor} failed:"
        elif entry.event in history.TURNED_DOWN:
            heading = f"An earlier attempt was turned down ({entry.event}):"
        else:
            paragraphs.append(f"Note from {entry.actor}:\n{text}")
            continue
        paragraphs.append(f"{heading}\n{_without_repeats(text, told_later)}")
        told_later += _INCIDENTAL.sub("", text).split("\n")
    return paragraphs[::-1]


def _without_repeats(text: str, told: list[str]) -> str:
    known = set(told)
    first, *rest = text.split("\n")
    kept = [first]
    for is_known, group in groupby(rest, lambda line: _INCIDENTAL.sub("", line) in known):
        lines = list(group)
        is_repeat = is_known and sum(map(len, lines)) >= _SHORTEST_REPEAT
        kept += [_AS_BELOW] if is_repeat else lines
    return "\n".join(kept)
