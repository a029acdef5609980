"""Chooses the lines of a failed command's output that fit into a given room.

They stay in their order, and a line with only `…` stands wherever some that may matter are left
out. Output in which no failure is recognized keeps its end.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

from dsh_switchboard.core.text import shorten_middle
from dsh_switchboard.services.checks.excerpts.lines import Kind, kinds_of

GAP = "…"

_LONGEST_LINE = 400
_CONTEXT_LINES = 40
_LAST_LINES = 15
_NAMES_SHOWN = 20
_BEGINS_FAILURE = (Kind.HEADING, Kind.DIAGNOSTIC)
_SHOWS_FAILURE = (*_BEGINS_FAILURE, Kind.CAUSE)
_ENDS_FAILURE = (Kind.BOUNDARY, Kind.SUMMARY)
_LACKS_COVERAGE = re.compile(r"Required test coverage|Coverage failure|threshold (?:for|\()")
_RULE = re.compile(r"([_=⎯-])\1{7,}")
_ESLINT_ERROR = re.compile(r" +\d+:\d+ +error ")


@dataclass
class _Failure:
    """The report on one failure. Its lines are given by their places in the output."""

    first: int
    kind: Kind
    rest: list[int] = field(default_factory=list)


def excerpt(output: str, room: int) -> str:
    """Return the useful part of a failed command's output, in `room` characters and a mark."""
    lines, kinds = _without_noise(output)
    if not any(kind in _SHOWS_FAILURE for kind in kinds):
        text = output if len(output) <= room else "\n".join(lines)
        return text if len(text) <= room else f"{GAP}{text[-room:]}"
    text = "\n".join(lines)
    if len(text) <= room:
        return text
    # An ending that no known tool has printed may be the real failure, so it gets more room.
    is_known = any(kind in (Kind.SUMMARY, *_BEGINS_FAILURE) for kind in kinds[-_LAST_LINES:])
    return _Choice(lines, kinds, room).make(for_end=room // 8 if is_known else room // 2)


def end_with_first_failures(output: str, most_bytes: int) -> str:
    """Return the end of a failed command's output, after any failures that the end would lack."""
    if len(output.encode()) <= most_bytes:
        return output
    lines, kinds = _without_noise(output)
    encoded, for_start = "\n".join(lines).encode(), most_bytes // 4
    end = encoded[for_start - most_bytes :].decode(errors="ignore")
    before_end = len(lines) - end.count("\n")
    if len(encoded) <= most_bytes or not any(it in _SHOWS_FAILURE for it in kinds[:before_end]):
        return encoded[-most_bytes:].decode(errors="ignore")
    start = _Choice(lines[:before_end], kinds[:before_end], for_start).make(0, fills_up=False)
    if "\n" in end[:_LONGEST_LINE]:
        end = end.partition("\n")[2]
    between = f"\n{GAP}\n"
    start = start.encode()[: for_start - len(between.encode())].decode(errors="ignore")
    return f"{start.removesuffix(GAP).rstrip()}{between}{end}"


def _without_noise(output: str) -> tuple[list[str], list[Kind]]:
    """Return the lines that may matter, and their kinds."""
    lines = output.split("\n")
    kinds = list(kinds_of(lines))
    dropped = {Kind.PROGRESS}
    # With no other failure, the warnings or the coverage may be why the command has failed.
    if any(kind in _BEGINS_FAILURE for kind in kinds):
        dropped.add(Kind.ASIDE)
        if not _LACKS_COVERAGE.search(output):
            dropped.add(Kind.COVERAGE)
    kept: list[str] = []
    kept_kinds: list[Kind] = []
    for place, (line, kind) in enumerate(zip(lines, kinds, strict=True)):
        is_repeat = kept[-2:] == [line, line] if line.strip() else not (kept and kept[-1].strip())
        # If the command has hung, its last line says how far it got.
        if (kind not in dropped and not is_repeat) or place == len(lines) - 1:
            kept.append(line)
            kept_kinds.append(kind)
    return kept, kept_kinds


def _failures(kinds: list[Kind]) -> Iterator[_Failure]:
    current = None
    for place, kind in enumerate(kinds):
        if kind in _BEGINS_FAILURE or (current is None and kind in (Kind.CAUSE, Kind.PLACE)):
            if current:
                yield current
            current = _Failure(place, kind)
        elif current and kind in _ENDS_FAILURE:
            yield current
            current = None
        elif current:
            current.rest.append(place)
    if current:
        yield current


def _shortened(line: str) -> str:
    line = shorten_middle(line, _LONGEST_LINE, for_end=99)
    return _RULE.sub(r"\1\1\1", line) if _RULE.match(line) else line


class _Choice:
    """The lines that have been chosen so far, and the room that is left."""

    def __init__(self, lines: list[str], kinds: list[Kind], room: int) -> None:
        self._lines = lines
        self._kinds = kinds
        self._left = room - len(GAP)
        self._chosen: dict[int, str] = {}

    def make(self, for_end: int, *, fills_up: bool = True) -> str:
        """Choose lines from the most useful to the least, and return them as a text."""
        from_end = range(len(self._lines) - 1, -1, -1)
        self._take(from_end, for_end)
        distinct, repeats = self._sorted_failures()
        named_only = [each for each in repeats if each.kind is Kind.HEADING]
        for failure in distinct[:1]:
            self._take(self._essence(failure), self._left // 2)
            self._take(failure.rest[:_CONTEXT_LINES], self._left // 3)
        for failure in distinct[1:]:
            if not self._take(self._essence(failure), self._left):
                break
        self._take((each.first for each in named_only[:_NAMES_SHOWN]), self._left // 3)
        for failure in distinct:
            if not self._take(failure.rest[:_CONTEXT_LINES], self._left):
                break
        if fills_up:
            repeated = {it for each in repeats for it in (each.first, *each.rest[:_CONTEXT_LINES])}
            self._take((place for place in from_end if place not in repeated), self._left)
        return self._text()

    def _sorted_failures(self) -> tuple[list[_Failure], list[_Failure]]:
        """Return the failures that say something new, and those that add at most a test's name."""
        distinct, repeats = [], []
        seen: set[tuple[str, ...]] = set()
        for failure in _failures(self._kinds):
            lines = (self._lines[place].strip() for place in self._message(failure))
            content = tuple(filter(None, lines))
            if content and content not in seen:
                distinct.append(failure)
            else:
                repeats.append(failure)
            seen.add(content)
        # An exception outside any report may only have been logged by a test that passes.
        distinct.sort(key=lambda failure: failure.kind not in _BEGINS_FAILURE)
        return distinct, repeats

    def _message(self, failure: _Failure) -> list[int]:
        """Return the lines by which a failure is told from another, whichever test has had it."""
        if failure.kind is not Kind.HEADING:
            return [*self._essence(failure), *failure.rest[:_CONTEXT_LINES]]
        from_cause = list(dropwhile(lambda it: self._kinds[it] is not Kind.CAUSE, failure.rest))
        return [it for it in from_cause or failure.rest if self._kinds[it] is not Kind.PLACE]

    def _essence(self, failure: _Failure) -> list[int]:
        """Return the lines that say what has failed, why, and where."""
        causes = [it for it in failure.rest if self._kinds[it] is Kind.CAUSE]
        places = [it for it in failure.rest if self._kinds[it] is Kind.PLACE]
        # A message often goes on in the lines after its first, as a diff does.
        after = causes[0] if causes else failure.first
        goes_on = [it for it in failure.rest[:200] if it > after and self._lines[it].strip()]
        essence = [failure.first, *causes[:6], *causes[-1:], *places[:2], *places[-2:]]
        if causes or failure.kind is Kind.HEADING:
            essence += goes_on[:6]
        if _ESLINT_ERROR.match(self._lines[failure.first]):  # Its file is named above it.
            above = range(failure.first - 1, max(failure.first - 50, -1), -1)
            essence += [it for it in above if not self._lines[it].startswith(" ")][:1]
        return essence

    def _take(self, places: Iterable[int], most: int) -> bool:
        """Choose lines in this order within `most` characters, and return whether all have fit."""
        for place in places:
            if place in self._chosen:
                continue
            line = _shortened(self._lines[place])
            # A line opens a gap if it has no chosen neighbour, and closes one if it has two.
            neighbours = (place - 1 in self._chosen) + (place + 1 in self._chosen)
            cost = len(line) + 1 + (1 - neighbours) * (len(GAP) + 1)
            if cost > most:
                return False
            most, self._left = most - cost, self._left - cost
            self._chosen[place] = line
        return True

    def _text(self) -> str:
        parts, expected = [], 0
        for place, line in sorted(self._chosen.items()):
            parts += [line] if place == expected else [GAP, line]
            expected = place + 1
        if expected < len(self._lines):
            parts.append(GAP)
        # The output may have been shortened before, and so have marks of its own.
        return "\n".join(it for before, it in pairwise(["", *parts]) if not before == it == GAP)
