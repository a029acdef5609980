"""Splitting text for search and dedup. English is stemmed, and Chinese is split into pairs."""

import re
from functools import lru_cache
from itertools import pairwise

from dsh_switchboard.core.text import fold

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_RUN = re.compile(rf"([{HAN}]+)|([^\W{HAN}]+)")
_CHARACTER = re.compile(f"[{HAN}]")
_LONGEST_WORD = 100  # PostgreSQL cannot index a very long key.


@lru_cache(maxsize=16_384)
def _stem(word: str) -> str:
    """The index holds these, so a stemmer that answers differently needs a migration."""
    if not (word.isascii() and word.isalpha()):
        return word
    from snowballstemmer.english_stemmer import EnglishStemmer  # type: ignore[import-untyped]

    return str(EnglishStemmer().stemWord(word))  # It has state, so threads cannot share one.


def sequence(text: str) -> list[str]:
    found = []
    for han, word in _RUN.findall(fold(text)):
        found += [a + b for a, b in pairwise(han)] or [han or _stem(word[:_LONGEST_WORD])]
    return found


def tokens(text: str) -> set[str]:
    return set(sequence(text))


def is_chinese(token: str) -> bool:
    return bool(_CHARACTER.match(token))


def characters(text: str) -> set[str]:
    """Terms by which a query of one Chinese character finds it inside a word."""
    return {f"~{character}" for character in _CHARACTER.findall(fold(text))}


def query_terms(query: str) -> set[str]:
    return {f"~{token}" if _CHARACTER.fullmatch(token) else token for token in tokens(query)}
