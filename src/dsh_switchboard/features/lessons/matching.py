"""Search, and finding the lesson that a new one repeats."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

from dsh_switchboard.core.text import fold
from dsh_switchboard.features.lessons import index, records
from dsh_switchboard.features.lessons.records import Kind, Lesson
from dsh_switchboard.features.lessons.tokens import query_terms, tokens
from dsh_switchboard.store import Transaction

THRESHOLDS: dict[Kind, Fraction] = {"fix": Fraction(2, 5), "gap": Fraction(1, 2)}
PHRASE_CHECKS = 500
"""How many of the fittest lessons with every word are read, to see if they have the phrase."""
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


def search(
    tx: Transaction,
    limit: int,
    query: str | None = None,
    *,
    kind: str | None = None,
    scope: str | None = None,
    status: str | None = None,
) -> Found:
    """By relevance, then score, then age."""
    among = _filtered(tx, type=kind, scope=scope and fold(scope), status=status)
    scores, terms = index.bitmaps(tx, _SCORE_DIGITS), query_terms(query or "")

    def fittest(level: int) -> Iterator[int]:
        return (slot for _, bits in index.levels(level, scores) for slot in index.slots(bits))

    if not query:
        best = records.at(tx, list(islice(fittest(among), limit)))
        return Found(among.bit_count(), [(lesson, 0) for lesson in best])
    total, hits = 0, list[tuple[Lesson, int]]()
    for matched, level in index.levels(among, index.count(tx, terms)):
        if not matched:
            break
        total += level.bit_count()
        if matched == len(terms):
            hits += _phrase_first(tx, fittest(level), fold(query), limit)
        elif len(hits) < limit:
            relevance = records.hundredths(7 * matched, 10 * len(terms))
            found = records.at(tx, list(islice(fittest(level), limit - len(hits))))
            hits += [(lesson, relevance) for lesson in found]
    return Found(total, hits)


def _filtered(tx: Transaction, **facets: str | None) -> int:
    wanted = [f"#{name}={value}" for name, value in facets.items() if value]
    fixes, gaps, *filters = index.bitmaps(tx, ["#type=fix", "#type=gap", *wanted])
    among = fixes | gaps
    for bits in filters:
        among &= bits
    return among


def _phrase_first(
    tx: Transaction, candidates: Iterator[int], phrase: str, limit: int
) -> list[tuple[Lesson, int]]:
    exact, loose = list[Lesson](), list[Lesson]()
    candidates = islice(candidates, max(limit, PHRASE_CHECKS))
    while len(exact) < limit and (slots := list(islice(candidates, 100))):
        for lesson in records.at(tx, slots):
            (exact if phrase in fold(lesson.text) else loose).append(lesson)
    return [*((each, 100) for each in exact), *((each, 70) for each in loose)][:limit]
