"""Whether a failed command clearly shows the symptom that a lesson's `when` describes.

Sharing words is not enough: most errors share most of theirs. The lesson must quote a message that
was printed, to the end of its clause, and all that it names before that must be there too.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dsh_switchboard.features.lessons.tokens import HAN, is_chinese, sequence, tokens

_SHORTEST_QUOTE = 2
_TELLING_WORDS = 2
_SHORTEST_CHINESE_QUOTE = 4
_WORDS_IN_A_BLANK = 8
_LONGEST_WHEN = 600

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
# Such as E0382, TS2307, EADDRINUSE and ERR_REQUIRE_ESM, which name an error by themselves.
_ERROR_CODE = re.compile(
    r"\b(?:[A-Z]{1,3}[0-9]{3,5}|E(?!XCEPTION|XPECTED)[A-Z]{5,}|ERR_[A-Z_]{4,})\b", re.ASCII
)
_PLACEHOLDER = re.compile(r"<[^<>\n]{1,40}>|\.\.\.|…|\b[XN]\b")
_CLAUSE_END = re.compile(
    rf"[,;，。；：（）“”「」\n]|\.\s|时报|报错|提示|出现|(?<=[{HAN}])(?![{HAN}])|(?<![{HAN}])(?=[{HAN}])"
)
_REPORTING = tokens("says prints reports shows raises throws gives")
_JOINING = _REPORTING | tokens(
    "when whenever while after before because since although though but and or if unless until "
    "with in on at for during under inside"
)
_COMMON = _JOINING | tokens(
    "a an the from this that these it its is are was were be been has have had do does did not no "
    "cannot can could t s to of by as any some such you your we our my i there will would "
    "error fatal fail failure warning exception traceback stop exit die crash abort refuse "
    "complain get see run use try call command file directory found find exist line code status "
    "invalid unknown unable unexpected expected missing named new test build install link "
    "compile script"
)


def _words(text: str) -> list[str]:
    """Ports, line numbers and versions differ from run to run. A status such as 403 does not."""
    return [word for word in sequence(text) if not word.isdigit() or len(word) == 3]


def telling(words: list[str]) -> list[str]:
    return [word for word in dict.fromkeys(words) if word not in _COMMON]


@dataclass(frozen=True)
class Failure:
    printed: list[str]
    places: dict[str, set[int]]
    """Where in `printed` each word is."""
    words: set[str]
    """Those of the command too."""

    @classmethod
    def of(cls, command: str, output: str) -> "Failure":
        printed, places = _words(_COLOUR.sub("", output)), dict[str, set[int]]()
        for place, word in enumerate(printed):
            places.setdefault(word, set()).add(place)
        return cls(printed, places, {*printed, *_words(command)})


@dataclass(frozen=True)
class _Symptom:
    """The words of a `when`. The sets hold positions between them."""

    words: list[str]
    breaks: set[int]
    """Where a clause begins or ends."""
    colons: set[int]
    blanks: set[int]
    """Where a placeholder stood."""

    @classmethod
    def of(cls, when: str) -> "_Symptom":
        words, breaks, colons, blanks = list[str](), {0}, set[int](), set[int]()
        for clause in _CLAUSE_END.split(_PLACEHOLDER.sub("\0", when[:_LONGEST_WHEN])):
            for piece in re.split("(\0|: )", clause):
                words += _words(piece)
                if piece in ("\0", ": "):
                    (blanks if piece == "\0" else colons).add(len(words))
            breaks.add(len(words))
        joints = [n for n, word in enumerate(words) if word in _JOINING]
        return cls(words, breaks.union(joints, (n + 1 for n in joints)), colons, blanks)

    def quotes(self, failure: Failure) -> Iterator[tuple[int, int]]:
        """The stretches that were printed in this order, and that end where a clause does."""
        for start in sorted((self.breaks | self.colons) - {len(self.words)}):
            places = failure.places.get(self.words[start], set())
            for end in range(start + 1, len(self.words) + 1):
                if places and end in self.breaks:
                    yield start, end
                if not places or end == len(self.words):
                    break
                # One word may come between, as a branch's name does, and more for a placeholder.
                steps = range(1, _WORDS_IN_A_BLANK + 2 if end in self.blanks else 3)
                following = failure.places.get(self.words[end], set())
                places = following & {place + step for place in places for step in steps}


def _is_clear(symptom: _Symptom, start: int, end: int, failure: Failure) -> bool:
    words = symptom.words
    least = _SHORTEST_CHINESE_QUOTE if is_chinese(words[start]) else _SHORTEST_QUOTE
    # In "git push says ...", the message is still to come.
    if end - start < least or _REPORTING.intersection(words[end : end + 1]):
        return False
    # "pip stops with permission denied" is not about cat. Prose in Chinese is never printed.
    subject = [word for word in telling(words[:start]) if not is_chinese(word)]
    named = {*subject, *telling(words[start:end])}
    return len(named) >= _TELLING_WORDS and named <= failure.words


def strength(when: str, failure: Failure) -> int:
    """How many telling words the two share, or 0 unless the match is clear."""
    symptom, codes = _Symptom.of(when), tokens(" ".join(_ERROR_CODE.findall(when)))
    shared = failure.words.intersection(telling(symptom.words))
    if not codes <= failure.places.keys():
        return 0
    # A code is enough if little else is said. Otherwise it could be any program's EACCES.
    if codes and 2 * len(shared) >= len(telling(symptom.words)):
        return len(shared)
    is_clear = any(_is_clear(symptom, *quote, failure) for quote in symptom.quotes(failure))
    return len(shared) if is_clear else 0
