"""Searches the lessons, and finds the existing lesson that a new one duplicates.

Both work on the bitmaps of `index`. A bitmap is a set of lessons, in which each lesson has one bit
position, its slot. `index.levels` groups a bitmap's lessons by a number, the highest first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

from dsh_switchboard.core.text import fold
from dsh_switchboard.features.lessons import files, index, records
from dsh_switchboard.features.lessons.files import Place
from dsh_switchboard.features.lessons.records import Kind, Lesson
from dsh_switchboard.features.lessons.tokens import query_terms, tokens
from dsh_switchboard.store import Transaction

THRESHOLDS: dict[Kind, Fraction] = {"fix": Fraction(2, 5), "gap": Fraction(1, 2)}
"""The similarity from which a new entry of each kind is refused as a duplicate."""
PHRASE_CHECKS = 500
"""How many of the top-scoring lessons with all of a query's words are checked for its phrase."""
_SPARE = 20
"""How many lessons beyond one page are ranked, to take the places of stale ones."""
_NOWHERE = Place()
# These terms hold the binary digits of each lesson's number of words, and of its score (0 to 100).
_SIZE_DIGITS = index.digit_terms("size", 20)
_SCORE_DIGITS = index.digit_terms("score", 7)


def closest_twin(
    tx: Transaction, kind: Kind, text: str, first_block: int = 0
) -> tuple[Lesson, Fraction] | None:
    """Return the most similar lesson of that kind and its similarity, if it counts as a duplicate.

    Similarity is the Jaccard index: the words that both have, over the words that either has.
    `first_block` skips the older lessons, whose slots lie in earlier blocks of the index.
    """
    words = tokens(text)
    among, *sizes = index.bitmaps(tx, [f"#type={kind}", *_SIZE_DIGITS], first_block)
    best_slot = None
    best_similarity = Fraction(0)
    for shared, bitmap in index.levels(among, index.count(tx, words, first_block)):
        if not shared or Fraction(shared, len(words)) < THRESHOLDS[kind]:
            break
        # Among the lessons that share equally many words, the shortest is the most similar.
        size, shortest = next(index.levels(bitmap, sizes, descending=False))
        similarity = Fraction(shared, len(words) + size - shared)
        if similarity >= THRESHOLDS[kind] and similarity > best_similarity:
            best_slot = next(index.slots(shortest))
            best_similarity = similarity
    if best_slot is None:
        return None
    return records.at(tx, [best_slot])[0], best_similarity


@dataclass(frozen=True)
class Found:
    """One page of search results, and how many lessons match in all."""

    total: int
    hits: list[tuple[Lesson, int]]
    """The lessons on the page, each with its relevance from 0 to 100."""
    stale: dict[str, list[str]]
    """By lesson id, the files that the lesson depends on and that have changed or gone."""


class _Match(NamedTuple):
    slot: int
    relevance: int
    rank: int
    """The relevance, weighted by how near the lesson's project is to the reader's."""


def search(
    tx: Transaction,
    limit: int,
    query: str | None = None,
    *,
    place: Place = _NOWHERE,
    kind: str | None = None,
    scope: str | None = None,
    status: str | None = None,
) -> Found:
    """Return up to `limit` lessons that match a query and the filters.

    Lessons are ranked by relevance and nearness to `place`, then by score, and then oldest first.
    On the page, the stale ones come last.
    """
    among = _filtered(tx, type=kind, scope=fold(scope) if scope else None, status=status)
    scores = index.bitmaps(tx, _SCORE_DIGITS)
    terms = query_terms(query or "")
    counts = index.count(tx, terms)
    most = limit + _SPARE

    def by_score(bitmap: int) -> Iterator[int]:
        return (slot for _, bits in index.levels(bitmap, scores) for slot in index.slots(bits))

    def matches(group: int) -> Iterator[tuple[int, int]]:
        """Yield the slots in a bitmap with their relevance, the best first."""
        for matched, bitmap in index.levels(group, counts):
            if query and matched == len(terms):
                yield from _phrase_first(tx, by_score(bitmap), fold(query), most)
            else:
                # Relevance rises to 70 with the share of the query's terms that a lesson has.
                relevance = records.hundredths(7 * matched, 10 * len(terms)) if matched else 0
                yield from ((slot, relevance) for slot in by_score(bitmap))

    if query:
        among &= reduce(or_, counts, 0)  # Keep the lessons that have at least one term.
    candidates = [
        _Match(slot, relevance, rank=weight * relevance)
        for group, weight in _by_nearness(tx, among, place)
        for slot, relevance in islice(matches(group), most)
    ]
    best = sorted(candidates, key=lambda match: -match.rank)[:most]
    hits, stale = _page(tx, best, limit, place)
    return Found(among.bit_count(), hits, stale)


def _page(
    tx: Transaction, best: list[_Match], limit: int, place: Place
) -> tuple[list[tuple[Lesson, int]], dict[str, list[str]]]:
    """Read the best matches, and return the `hits` and `stale` of a `Found`."""
    read: list[tuple[_Match, Lesson]] = []
    stale: dict[str, list[str]] = {}
    # The spare matches are read only if one on the page is stale.
    for part in (best[:limit], best[limit:]):
        lessons = records.at(tx, [match.slot for match in part])
        read += zip(part, lessons, strict=True)
        stale |= {lesson.id: files.changed(tx, lesson.files, place) for lesson in lessons}
        if not any(stale.values()):
            break

    def is_stale(lesson: Lesson) -> bool:
        return bool(stale[lesson.id])

    # A stale lesson loses its place on the page to a fresh one of equal rank, but not of lower.
    read.sort(key=lambda pair: (-pair[0].rank, is_stale(pair[1])))
    hits = [(lesson, match.relevance) for match, lesson in read[:limit]]
    hits.sort(key=lambda hit: is_stale(hit[0]))  # Within the page, the stale ones go last.
    return hits, stale


def _by_nearness(tx: Transaction, among: int, place: Place) -> list[tuple[int, int]]:
    """Split a bitmap into this project's lessons, global ones and other projects', with weights."""
    if place.project is None:
        return [(among, 1)]
    ours, of_any_project = index.bitmaps(tx, [f"#project={place.project}", "#project"])
    of_no_project = among & ~of_any_project
    of_other_projects = among & of_any_project & ~ours
    return [(among & ours, 2), (of_no_project, 2), (of_other_projects, 1)]


def _filtered(tx: Transaction, **properties: str | None) -> int:
    """Return the bitmap of the lessons that have all the given properties."""
    wanted = [f"#{name}={value}" for name, value in properties.items() if value]
    fixes, gaps, *filters = index.bitmaps(tx, ["#type=fix", "#type=gap", *wanted])
    among = fixes | gaps
    for bits in filters:
        among &= bits
    return among


def _phrase_first(
    tx: Transaction, candidates: Iterator[int], phrase: str, limit: int
) -> list[tuple[int, int]]:
    """Rank lessons that have all of a query's words: 100 with the exact phrase, and else 70."""
    exact: list[int] = []
    loose: list[int] = []
    candidates = islice(candidates, max(limit, PHRASE_CHECKS))
    while len(exact) < limit:
        slots = list(islice(candidates, 100))
        if not slots:
            break
        for slot, text in zip(slots, records.texts_at(tx, slots), strict=True):
            if phrase in fold(text):
                exact.append(slot)
            else:
                loose.append(slot)
    ranked = [(slot, 100) for slot in exact] + [(slot, 70) for slot in loose]
    return ranked[:limit]
