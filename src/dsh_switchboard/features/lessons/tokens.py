"""Splits text into the tokens by which lessons are searched and compared.

An English word is reduced to its stem. Chinese has no spaces, so it is split into overlapping pairs
of characters.
"""

import re
from functools import lru_cache
from itertools import pairwise

from dsh_switchboard.core.text import fold

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# This matches a run of Chinese (Han) characters as group 1, or any other word as group 2.
_RUN = re.compile(rf"([{HAN}]+)|([^\W{HAN}]+)")
_CHARACTER = re.compile(f"[{HAN}]")
_LONGEST_WORD = 100  # PostgreSQL cannot index a very long key.


@lru_cache(maxsize=16_384)
def _stem(word: str) -> str:
    """Return an English word's stem, and any other word as it is.

    The index holds stems, so a change of stemmer that alters any needs a migration.
    """
    if not (word.isascii() and word.isalpha()):
        return word
    from snowballstemmer.english_stemmer import EnglishStemmer  # type: ignore[import-untyped]

    # A stemmer has state, so threads cannot share one.
    return str(EnglishStemmer().stemWord(word))


def sequence(text: str) -> list[str]:
    """Return a text's tokens in order, with repeats."""
    found = []
    for han, word in _RUN.findall(fold(text)):
        if word:
            found.append(_stem(word[:_LONGEST_WORD]))
        elif len(han) == 1:
            found.append(han)
        else:
            found += [first + second for first, second in pairwise(han)]
    return found


def tokens(text: str) -> set[str]:
    return set(sequence(text))


def is_chinese(token: str) -> bool:
    return bool(_CHARACTER.match(token))


def characters(text: str) -> set[str]:
    """Return a term for each Chinese character, so that a query of one character finds the text.

    The `~` keeps these terms apart from tokens, so that they do not count towards similarity.
    """
    return {f"~{character}" for character in _CHARACTER.findall(fold(text))}


def query_terms(query: str) -> set[str]:
    """Return a query's tokens, with each lone Chinese character in the form of `characters`."""
    return {f"~{token}" if _CHARACTER.fullmatch(token) else token for token in tokens(query)}
