"""Search, and finding the lesson that a new one repeats."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import islice
from operator import or_

from dsh_switchboard.core.text import fold
from dsh_switchboard.features.lessons import files, index, records
from dsh_switchboard.features.lessons.files import Place
from dsh_switchboard.features.lessons.records import Kind, Lesson
from dsh_switchboard.features.lessons.tokens import query_terms, tokens
from dsh_switchboard.store import Transaction

THRESHOLDS: dict[Kind, Fraction] = {"fix": Fraction(2, 5), "gap": Fraction(1, 2)}
PHRASE_CHECKS = 500
"""How many of the fittest lessons with every word are read, to see if they have the phrase."""
_SPARE = 20
"""How many more than a page are looked at, to take the places of stale ones."""
_NOWHERE = Place()
_SIZE_DIGITS = index.digit_terms("size", 20)
_SCORE_DIGITS = index.digit_terms("score", 7)


def closest_twin(
    tx: Transaction, kind: Kind, text: str, first_block: int = 0
) -> tuple[Lesson, Fraction] | None:
    """The lesson of that kind with the highest Jaccard similarity, if it reaches the threshold."""
    words, best = tokens(text), None
    among, *sizes = index.bitmaps(tx, [f"#type={kind}", *_SIZE_DIGITS], first_block)
    for shared, level in index.levels(among, index.count(tx, words, first_block)):
        if not shared or Fraction(shared, len(words)) < THRESHOLDS[kind]:
            break
        # Of those that share equally many tokens, the shortest is the most similar.
        size, shortest = next(index.levels(level, sizes, descending=False))
        similarity = Fraction(shared, len(words) + size - shared)
        if similarity >= THRESHOLDS[kind] and (best is None or similarity > best[1]):
            best = next(index.slots(shortest)), similarity
    return best and (records.at(tx, [best[0]])[0], best[1])


@dataclass(frozen=True)
class Found:
    total: int
    hits: list[tuple[Lesson, int]]
    """Each with its relevance, in hundredths."""
    stale: dict[str, list[str]]
    """For each one's id, the files that it rests on and that have changed or gone."""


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
    """Fresh before stale, then by relevance, nearness to `place`, score and age."""
    among = _filtered(tx, type=kind, scope=scope and fold(scope), status=status)
    scores, terms = index.bitmaps(tx, _SCORE_DIGITS), query_terms(query or "")
    counts, most = index.count(tx, terms), limit + _SPARE

    def fittest(level: int) -> Iterator[int]:
        return (slot for _, bits in index.levels(level, scores) for slot in index.slots(bits))

    def matches(group: int) -> Iterator[tuple[int, int]]:
        """Slots and their relevance, the best first."""
        for matched, level in index.levels(group, counts):
            if query and matched == len(terms):
                yield from _phrase_first(tx, fittest(level), fold(query), most)
            else:
                relevance = matched and records.hundredths(7 * matched, 10 * len(terms))
                yield from ((slot, relevance) for slot in fittest(level))

    if query:
        among &= reduce(or_, counts, 0)
    weighed = [
        (weight * relevance, slot, relevance)
        for group, weight in _by_nearness(tx, among, place)
        for slot, relevance in islice(matches(group), most)
    ]
    best = sorted(weighed, key=lambda each: -each[0])[:most]
    lessons, stale = list[Lesson](), dict[str, list[str]]()
    for part in (best[:limit], best[limit:]):
        lessons += (read := records.at(tx, [slot for _, slot, _ in part]))
        stale |= {lesson.id: files.changed(tx, lesson.files, place) for lesson in read}
        if not any(stale.values()):
            break
    # On the page, a stale lesson gives way to its equal, but not to one that only shares a word.
    page = sorted(
        zip(best, lessons, strict=False), key=lambda each: (-each[0][0], bool(stale[each[1].id]))
    )
    hits = [(lesson, relevance) for (_, _, relevance), lesson in page[:limit]]
    return Found(among.bit_count(), sorted(hits, key=lambda hit: bool(stale[hit[0].id])), stale)


def _by_nearness(tx: Transaction, among: int, place: Place) -> list[tuple[int, int]]:
    """This project's lessons, everyone's and other projects', each with its relevance's weight."""
    if place.project is None:
        return [(among, 1)]
    home, bound = index.bitmaps(tx, [f"#project={place.project}", "#project"])
    return [(among & home, 2), (among & ~bound, 2), (among & bound & ~home, 1)]


def _filtered(tx: Transaction, **facets: str | None) -> int:
    wanted = [f"#{name}={value}" for name, value in facets.items() if value]
    fixes, gaps, *filters = index.bitmaps(tx, ["#type=fix", "#type=gap", *wanted])
    among = fixes | gaps
    for bits in filters:
        among &= bits
    return among


def _phrase_first(
    tx: Transaction, candidates: Iterator[int], phrase: str, limit: int
) -> list[tuple[int, int]]:
    exact, loose = list[int](), list[int]()
    candidates = islice(candidates, max(limit, PHRASE_CHECKS))
    while len(exact) < limit and (slots := list(islice(candidates, 100))):
        for slot, text in zip(slots, records.texts_at(tx, slots), strict=True):
            (exact if phrase in fold(text) else loose).append(slot)
    return [*((each, 100) for each in exact), *((each, 70) for each in loose)][:limit]
