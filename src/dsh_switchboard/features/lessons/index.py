"""The search index of lessons: an inverted index of bitmaps that works the same on both databases.

Each lesson has a slot, which is a bit position. Each term has a bitmap, held as one big integer, in
which the bits of the lessons that have the term are set. A term is a word, or a property such as
`#type=fix`.

A number that every lesson has, such as its score, is held as `Digits`: one bitmap for each binary
digit. Adding and ranking such numbers for 100,000 lessons at once then takes a few integer
operations for each word of a query.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from sqlalchemy import bindparam, select

from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.lessons import lesson_terms

BLOCK = 8192
"""The number of slots in one stored row, which limits how much one new lesson has to rewrite."""
Digits = list[int]
"""A number for every slot. Item n is the bitmap of the slots whose number has bit n set."""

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
    """Toggle the given terms of each slot: add those that it lacks, and remove the others."""
    by_block: defaultdict[int, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
    for slot, terms in changes.items():
        for term in terms:
            by_block[slot // BLOCK][term] ^= 1 << (slot % BLOCK)
    for block, flips in by_block.items():
        for terms in _chunks(flips):
            parameters: dict[str, Any] = {"terms": terms, "number": block}
            # XOR with the stored bits turns each term's changes into its new bitmap.
            for row in tx.execute(select(lesson_terms).where(*_IN_BLOCK), parameters):
                flips[row.term] ^= _unpack(row.bits)
            tx.execute(lesson_terms.delete().where(*_IN_BLOCK), parameters)
            rows = [{"term": t, "block": block, "bits": _pack(flips[t])} for t in terms if flips[t]]
            if rows:
                tx.execute(lesson_terms.insert(), rows)


def _load(tx: Transaction, terms: list[str], first_block: int) -> defaultdict[str, int]:
    bitmaps: defaultdict[str, int] = defaultdict(int)
    for row in tx.execute(_FROM_BLOCK, {"terms": terms, "first": first_block}):
        bitmaps[row.term] |= _unpack(row.bits) << (row.block * BLOCK)
    return bitmaps


def bitmaps(tx: Transaction, terms: list[str], first_block: int = 0) -> list[int]:
    """Return each term's bitmap, leaving out the slots before `first_block`."""
    found = _load(tx, terms, first_block)
    return [found[term] for term in terms]


def digit_terms(name: str, width: int) -> list[str]:
    """Return the terms that stand for the binary digits of a number, the lowest first."""
    return [f"#{name}:{place}" for place in range(width)]


def terms_of_number(name: str, value: int) -> set[str]:
    """Return the terms that a lesson has when its number `name` has this value."""
    places = enumerate(digit_terms(name, value.bit_length()))
    return {term for place, term in places if (value >> place) & 1}


def count(tx: Transaction, terms: Collection[str], first_block: int = 0) -> Digits:
    """Count, for every slot, how many of the terms it has."""
    found = (bits for chunk in _chunks(terms) for bits in _load(tx, chunk, first_block).values())
    return tally(found, len(terms))


def tally(addends: Iterable[int], most: int) -> Digits:
    """Count, for every slot, how many of the bitmaps it is in. There are at most `most` of them."""
    digits = [0] * most.bit_length()
    for bitmap in addends:
        # This is binary addition of one, done for all the bitmap's slots at once.
        carry = bitmap
        for place, digit in enumerate(digits):
            digits[place] = digit ^ carry
            carry &= digit
            if not carry:
                break
    return digits


def levels(among: int, digits: Digits, *, descending: bool = True) -> Iterator[tuple[int, int]]:
    """Group the slots in `among` by their number, and yield each number with its group's bitmap."""
    if not among:
        return
    if not digits:
        yield 0, among
        return
    *lower, top = digits
    # Split the slots by their highest digit, and group each half by the remaining digits.
    halves = [(1 << len(lower), among & top), (0, among & ~top)]
    if not descending:
        halves.reverse()
    for base, half in halves:
        for value, bits in levels(half, lower, descending=descending):
            yield base + value, bits


def slots(bits: int) -> Iterator[int]:
    """Yield the slots that are set in a bitmap, in ascending order."""
    # In the reversed binary text, a character's position is its slot.
    digits = bin(bits).removeprefix("0b")[::-1]
    slot = digits.find("1")
    while slot >= 0:
        yield slot
        slot = digits.find("1", slot + 1)
