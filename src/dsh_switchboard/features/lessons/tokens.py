"""Splitting text for search and dedup. Chinese has no spaces, so it is split into pairs."""

import re
from itertools import pairwise

from dsh_switchboard.core.text import fold

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_RUN = re.compile(rf"([{_HAN}]+)|([^\W{_HAN}]+)")
_CHARACTER = re.compile(f"[{_HAN}]")
_LONGEST_WORD = 100  # PostgreSQL cannot index a very long key.


def tokens(text: str) -> set[str]:
    found = set()
    for han, word in _RUN.findall(fold(text)):
        found |= {a + b for a, b in pairwise(han)} or {han or word[:_LONGEST_WORD]}
    return found


def characters(text: str) -> set[str]:
    """Terms by which a query of one Chinese character finds it inside a word."""
    return {f"~{character}" for character in _CHARACTER.findall(fold(text))}


def query_terms(query: str) -> set[str]:
    return {f"~{token}" if _CHARACTER.fullmatch(token) else token for token in tokens(query)}
