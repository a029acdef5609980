"""An inverted index of bitmaps, the same on both databases.

Each lesson has a slot, and each term a bitmap of the slots that have it, here one big integer.
A number for every lesson, such as its score, is a list of bitmaps, one for each binary digit.
Counting shared tokens for 100,000 lessons at once then takes a few integer operations a token.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from sqlalchemy import bindparam, select

from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.lessons import lesson_terms

BLOCK = 8192
"""Slots to a row, which bounds what one new lesson has to rewrite."""
Digits = list[int]

_TERMS_PER_QUERY = 500
_IN_TERMS = lesson_terms.c.term.in_(bindparam("terms", expanding=True))
_FROM_BLOCK = select(lesson_terms).where(_IN_TERMS, lesson_terms.c.block >= bindparam("first"))
_IN_BLOCK = (_IN_TERMS, lesson_terms.c.block == bindparam("number"))


def _chunks(terms: Iterable[str]) -> Iterator[list[str]]:
    listed = list(terms)
    return (listed[n : n + _TERMS_PER_QUERY] for n in range(0, len(listed), _TERMS_PER_QUERY))


def _unpack(data: bytes) -> int:
    return int.from_bytes(zlib.decompress(data), "little")


def _pack(bits: int) -> bytes:
    return zlib.compress(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), 1)


def flip(tx: Transaction, changes: Mapping[int, Iterable[str]]) -> None:
    """For each slot, add the terms that it lacks and remove those that it has."""
    by_block: defaultdict[int, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
    for slot, terms in changes.items():
        for term in terms:
            by_block[slot // BLOCK][term] ^= 1 << slot % BLOCK
    for block, flips in by_block.items():
        for terms in _chunks(flips):
            which: dict[str, Any] = {"terms": terms, "number": block}
            for row in tx.execute(select(lesson_terms).where(*_IN_BLOCK), which):
                flips[row.term] ^= _unpack(row.bits)
            tx.execute(lesson_terms.delete().where(*_IN_BLOCK), which)
            rows = [{"term": t, "block": block, "bits": _pack(flips[t])} for t in terms if flips[t]]
            if rows:
                tx.execute(lesson_terms.insert(), rows)


def _load(tx: Transaction, terms: list[str], first_block: int) -> defaultdict[str, int]:
    bitmaps: defaultdict[str, int] = defaultdict(int)
    for row in tx.execute(_FROM_BLOCK, {"terms": terms, "first": first_block}):
        bitmaps[row.term] |= _unpack(row.bits) << row.block * BLOCK
    return bitmaps


def bitmaps(tx: Transaction, terms: list[str], first_block: int = 0) -> list[int]:
    found = _load(tx, terms, first_block)
    return [found[term] for term in terms]


def digit_terms(name: str, width: int) -> list[str]:
    return [f"#{name}:{place}" for place in range(width)]


def terms_of_number(name: str, value: int) -> set[str]:
    places = enumerate(digit_terms(name, value.bit_length()))
    return {term for place, term in places if value >> place & 1}


def count(tx: Transaction, terms: Collection[str], first_block: int = 0) -> Digits:
    """How many of the terms each slot has."""
    found = (bits for chunk in _chunks(terms) for bits in _load(tx, chunk, first_block).values())
    return tally(found, len(terms))


def tally(each: Iterable[int], most: int) -> Digits:
    """How many of the bitmaps, of which there are `most` at most, each slot is in."""
    digits = [0] * most.bit_length()
    for carry in each:
        for place, digit in enumerate(digits):
            digits[place], carry = digit ^ carry, digit & carry
            if not carry:
                break
    return digits


def levels(among: int, digits: Digits, *, descending: bool = True) -> Iterator[tuple[int, int]]:
    """The slots of `among`, grouped by their number: pairs of a value and a bitmap."""
    if not among:
        return
    if not digits:
        yield 0, among
        return
    *lower, top = digits
    halves = [(1 << len(lower), among & top), (0, among & ~top)]
    for base, half in halves if descending else reversed(halves):
        for value, bits in levels(half, lower, descending=descending):
            yield base + value, bits


def slots(bits: int) -> Iterator[int]:
    """In ascending order."""
    digits = bin(bits)[:1:-1]
    slot = digits.find("1")
    while slot >= 0:
        yield slot
        slot = digits.find("1", slot + 1)
