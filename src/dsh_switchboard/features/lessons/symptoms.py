"""Decides whether a failed command clearly shows the symptom that a lesson's `when` describes.

Sharing words is not enough, since most errors share most of theirs. The `when` must quote a message
that the command printed, up to the end of a clause. And whatever it names before the quote, such as
the program, must appear in the command or its output too.

A word is called distinctive if it is not one of the common words of error messages.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from dsh_switchboard.features.lessons.tokens import HAN, is_chinese, sequence, tokens

# A quote needs this many words in a row. In Chinese, each "word" is a pair of characters.
_SHORTEST_QUOTE = 2
_SHORTEST_CHINESE_QUOTE = 4
# The quote and what comes before it must have this many distinctive words between them.
_FEWEST_DISTINCTIVE_WORDS = 2
# A placeholder in a `when`, such as `<path>` or `...`, stands for up to this many printed words.
_WORDS_IN_A_PLACEHOLDER = 8
_LONGEST_WHEN = 600

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
# This matches codes that identify an error by themselves, such as E0382, TS2307, EADDRINUSE and
# ERR_REQUIRE_ESM.
_ERROR_CODE = re.compile(
    r"\b(?:[A-Z]{1,3}[0-9]{3,5}|E(?!XCEPTION|XPECTED)[A-Z]{5,}|ERR_[A-Z_]{4,})\b", re.ASCII
)
_PLACEHOLDER = re.compile(r"<[^<>\n]{1,40}>|\.\.\.|…|\b[XN]\b")
# A clause ends at punctuation, at a Chinese word for "reports", and where the script changes
# between Chinese and another.
_CLAUSE_END = re.compile(
    rf"[,;，。；：（）“”「」\n]|\.\s|时报|报错|提示|出现|(?<=[{HAN}])(?![{HAN}])|(?<![{HAN}])(?=[{HAN}])"
)
_REPORTING = "says prints reports shows raises throws gives"
_JOINING = (
    f"{_REPORTING} "
    "when whenever while after before because since although though but and or if unless until "
    "with in on at for during under inside"
)
_COMMON = (
    f"{_JOINING} "
    "a an the from this that these it its is are was were be been has have had do does did not no "
    "cannot can could t s to of by as any some such you your we our my i there will would "
    "error fatal fail failure warning exception traceback stop exit die crash abort refuse "
    "complain get see run use try call command file directory found find exist line code status "
    "invalid unknown unable unexpected expected missing named new test build install link "
    "compile script"
)
# These lists are stemmed on first use, so that a sidecar without lessons never loads the stemmer.
_stems = cache(tokens)


def _words(text: str) -> list[str]:
    """Split text into words, leaving out numbers, which differ from run to run.

    A number of three digits stays, since it may be a status such as 403.
    """
    return [word for word in sequence(text) if not word.isdigit() or len(word) == 3]


def distinctive(words: list[str]) -> list[str]:
    """Return the words that are not common in error messages, in order and without repeats."""
    return [word for word in dict.fromkeys(words) if word not in _stems(_COMMON)]


@dataclass(frozen=True)
class Failure:
    """A failed command, split into words for matching."""

    printed: list[str]
    """The words of the output, in order."""
    positions: dict[str, set[int]]
    """The positions in `printed` at which each word occurs."""
    words: set[str]
    """All the words of the output and of the command line."""

    @classmethod
    def of(cls, command: str, output: str) -> "Failure":
        printed = _words(_COLOUR.sub("", output))
        positions: dict[str, set[int]] = {}
        for index, word in enumerate(printed):
            positions.setdefault(word, set()).add(index)
        return cls(printed, positions, {*printed, *_words(command)})


@dataclass(frozen=True)
class _Symptom:
    """A lesson's `when`, split into words. In the sets, position n is just before word n."""

    words: list[str]
    breaks: set[int]
    """The positions at which a clause begins or ends."""
    colons: set[int]
    """The positions of colons, after which a quote may also begin."""
    placeholders: set[int]
    """The positions at which a placeholder stood."""

    @classmethod
    def of(cls, when: str) -> "_Symptom":
        words: list[str] = []
        breaks = {0}
        colons = set()
        placeholders = set()
        # Each placeholder becomes a NUL, which the split below keeps as a piece of its own.
        marked = _PLACEHOLDER.sub("\0", when[:_LONGEST_WHEN])
        for clause in _CLAUSE_END.split(marked):
            for piece in re.split("(\0|: )", clause):
                words += _words(piece)
                if piece == "\0":
                    placeholders.add(len(words))
                elif piece == ": ":
                    colons.add(len(words))
            breaks.add(len(words))
        # A joining word, such as "when" or "says", ends one clause and comes before the next.
        for position, word in enumerate(words):
            if word in _stems(_JOINING):
                breaks |= {position, position + 1}
        return cls(words, breaks, colons, placeholders)

    def quotes(self, failure: Failure) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each run of words that was printed, and that ends a clause."""
        for start in sorted((self.breaks | self.colons) - {len(self.words)}):
            # `positions` holds the positions in the output at which the run so far ends.
            positions = failure.positions.get(self.words[start], set())
            for end in range(start + 1, len(self.words) + 1):
                if positions and end in self.breaks:
                    yield start, end
                if not positions or end == len(self.words):
                    break
                # The output may have one extra word here, such as a branch's name, or more where
                # the lesson has a placeholder.
                most_skipped = _WORDS_IN_A_PLACEHOLDER if end in self.placeholders else 1
                steps = range(1, most_skipped + 2)
                following = failure.positions.get(self.words[end], set())
                positions = following & {index + step for index in positions for step in steps}


def _is_clear(symptom: _Symptom, start: int, end: int, failure: Failure) -> bool:
    """Return whether one quote is enough to show that the failure has this symptom."""
    words = symptom.words
    least = _SHORTEST_CHINESE_QUOTE if is_chinese(words[start]) else _SHORTEST_QUOTE
    # A run that is followed by a word such as "says", as in "git push says ...", is only the
    # command. The message is still to come.
    is_only_the_command = end < len(words) and words[end] in _stems(_REPORTING)
    if end - start < least or is_only_the_command:
        return False
    # The words before the quote must be present too: "pip stops with permission denied" is not
    # about `cat`. Chinese words there are the author's prose, which no program prints.
    subject = [word for word in distinctive(words[:start]) if not is_chinese(word)]
    named = {*subject, *distinctive(words[start:end])}
    return len(named) >= _FEWEST_DISTINCTIVE_WORDS and named <= failure.words


def strength(when: str, failure: Failure) -> int:
    """Return how many distinctive words a `when` shares with a failure, or 0 if it is unclear."""
    symptom = _Symptom.of(when)
    codes = tokens(" ".join(_ERROR_CODE.findall(when)))
    shared = failure.words.intersection(distinctive(symptom.words))
    every_code_was_printed = codes <= failure.positions.keys()
    if not every_code_was_printed:
        return 0
    # A matching error code is enough if half the distinctive words match too. Otherwise it
    # could be any program's EACCES.
    if codes and 2 * len(shared) >= len(distinctive(symptom.words)):
        return len(shared)
    is_clear = any(_is_clear(symptom, *quote, failure) for quote in symptom.quotes(failure))
    return len(shared) if is_clear else 0
