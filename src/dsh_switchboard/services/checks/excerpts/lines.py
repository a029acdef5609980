"""Tells what each line of a command's output is, by the habits of the common tools.

No pattern sees more than the start of a line, so the time is linear in the output's length.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

_SEEN_CHARACTERS = 240


class Kind(Enum):
    PROGRESS = auto()
    """It says only that something has begun or has passed."""
    ASIDE = auto()
    """It is a warning, a frame of the runtime, or the early word of a failure that is reported."""
    COVERAGE = auto()
    HEADING = auto()
    """It begins the report on one failed test."""
    DIAGNOSTIC = auto()
    """It is an error of a compiler or a linter, or a message with its place in a file."""
    CAUSE = auto()
    """It is an exception, or what an assertion has expected and found."""
    PLACE = auto()
    """It is a frame of a traceback, or the line of code that has failed."""
    BOUNDARY = auto()
    """It ends the report on a failure."""
    SUMMARY = auto()
    OTHER = auto()


# The first of these that matches the start of a line gives its kind. The output has been stripped,
# so its first line has lost its indentation.
_PATTERNS = {
    Kind.PROGRESS: (
        r"\S+::.* PASSED(?: +\[ *\d+%\])?$|PASSED \S+::|\[gw\d+\] \[ *\d+%\] PASSED ",  # pytest
        r"(?:\S+ )?[.sxXFE]++ +\[ *\d+%\]$|[.sxFE]{20,}$",
        r"test.* \.\.\. ok$",  # unittest and cargo
        r" *[✓✔√] | ?PASS +\S+\.\w+(?: \(.*\))?$| *ok \d+ - | *# Subtest: ",  # JavaScript
        r"=== (?:RUN|PAUSE|CONT|NAME) | *--- PASS: |ok +\t|\? +\t.*\[no test files\]$",  # Go
        r" *(?:Compiling|Checking|Downloaded|Fresh) \S+ v\d",  # cargo
    ),
    Kind.ASIDE: (
        r" +(?:at )?(?:async )?(?:[^(]*\()?node:[\w/]+:\d+:\d+\)?$| +duration_ms: ",
        r" +at /rustc/| +\d+: +(?:core|std|__rustc)::",
        r"\S+:\d+(?::\d+)?: (?:\w*Warning|warning): | +\d+:\d+ +warning ",
        r" +[✕\u00d7→] |\S+::.* FAILED +\[ *\d+%\]$|test.* \.\.\. (?:FAILED|FAIL|ERROR)$",
    ),
    Kind.COVERAGE: (r"[^|]*+(?:\| +[\d.]+ ){4}\|", r"\S+(?: +\d+){2,4} +[\d.]+%"),
    Kind.SUMMARY: (
        r"=* ?\d+ (?:failed|passed|errors?)\b.* in [\d.]+s|Ran \d+ tests? in |FAILED \(",
        r" *(?:Tests|Test Suites|Test Files):? +\d+ |[#\u2139] (?:tests|pass|fail) \d+$",
        r"test result: |FAIL\t|Found \d+ errors?|✖ \d+ problems? ",
    ),
    Kind.HEADING: (
        r"_+ (?!_ |coverage: ).+ _+$|(?:FAILED|ERROR) \S+\.py\b",  # pytest
        r"(?:FAIL|ERROR): \S+ \(",  # unittest
        r" *● (?!Console$)| FAIL +\S.* [>\[] | *not ok \d+ | *✖ (?!failing tests:)",  # JavaScript
        r" *--- FAIL: |panic: |---- .+ stdout ----$",  # Go and cargo
    ),
    Kind.DIAGNOSTIC: (
        r"\S+\.\w+(?:\(\d+,\d+\):|:\d+(?::\d+)?(?::| -)) (?:fatal )?error\b",  # tsc, mypy and C
        r"\S+\.\w+:\d+:\d+: (?!note: )| *\w+_test\.go:\d+: ",  # ruff, flake8 and Go
        r"[A-Z]{1,5}\d{3,4} \S|error(?:\[[\w-]+\])?: | +\d+:\d+ +error ",  # ruff, rustc and ESLint
    ),
    Kind.CAUSE: (
        r"E {3}| *(?:[\w.]*(?:Error|Exception))(?: \[\w+\])?(?::|$)|thread '.* panicked at ",
        r" *(?:assertion |expect\(|(?:Expected|Received|left|right|expected|actual|error)\b.*:)",
    ),
    Kind.PLACE: (
        r"Traceback \(most| +File \".*\", line \d|\S+\.py:\d+: |> {3}| +> +\d+ \|",
        r" +at .*:\d+:\d+\)?$| +(?:\u276f|-->) \S+:\d+| +location: |\t\S+\.go:\d+",
    ),
    Kind.BOUNDARY: (
        r"=+ .+ =+$|⎯{3}|  console\.\w+$|std(?:out|err) \| |FAIL +\S|failures:$",
        r"test at \S+:\d+|✖ failing tests:",
    ),
}
_KIND = re.compile("|".join(f"(?P<{kind.name}>{'|'.join(it)})" for kind, it in _PATTERNS.items()))

# Each of these begins several lines of one kind. Its other pattern matches the first line after.
_UNTIL_NEXT_PART = r"=+ .+ =+$|!+ |\d+ (?:failed|passed|errors?)\b|(?:FAIL|ERROR)\b"
_SECTIONS = [
    (re.compile(start), re.compile(end), kind)
    for start, end, kind in (
        (r"=+ (?:warnings summary|PASSES|slowest .*) =+$", _UNTIL_NEXT_PART, Kind.ASIDE),
        (r"=+ tests coverage =+$|-+ coverage: ", _UNTIL_NEXT_PART, Kind.COVERAGE),
        (r"warning: ", r"$|(?!help: |note: )[A-Za-z]| +[A-Z]", Kind.ASIDE),
        (r" *ok \d+ - ", r"(?! +(?:---$|\.\.\.$|duration_ms: |type: ))", Kind.PROGRESS),
    )
]
_ANY_SECTION = re.compile("|".join(start.pattern for start, _end, _kind in _SECTIONS))


def kinds_of(lines: list[str]) -> Iterator[Kind]:
    """Yield the kind of each line."""
    section_end, section_kind = None, Kind.OTHER
    for whole in lines:
        line = whole[:_SEEN_CHARACTERS].rstrip()
        if section_end is None or section_end.match(line):
            section_end = None
            if _ANY_SECTION.match(line):
                _, section_end, section_kind = next(it for it in _SECTIONS if it[0].match(line))
        if section_end:
            yield section_kind
        else:
            found = _KIND.match(line)
            yield Kind[str(found.lastgroup)] if found else Kind.OTHER
