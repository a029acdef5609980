"""Telling a renamed test from one that was deleted while another was added.

Results show only that one name is gone and another is new. So the test's words are looked for.
Most of them, such as the functions that it called, must still be there.
"""

import re
from collections.abc import Collection, Iterable

from dsh_switchboard.services.checks.results import Test
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.guard.judging_side import JudgingSide

_SHARE_THAT_MUST_STAY = 2 / 3
_FILE_LIMIT_BYTES = 2**20
_BODY_CHARACTERS = 20_000
_WORD = re.compile(r"\b[^\W\d]\w*")  # Numbers are left out, since tidying often picks others.
# These are in nearly every test, and change with the style in which it is written.
_COMMON = re.compile(
    r"assert\w*|self|def|func|fn|function|const|let|var|if|not|is|in|return|async|await|t|testing"
    r"|T|test|it|expect|to[A-Z]\w*|\w*[eE]qual|Errorf?|Fatalf?|Fail\w*|got|want|[tT]rue|pass"
)


def _name_in_source(test: Test) -> str:
    """Return the part of a title that stands in the test's file: a function's name, or a phrase."""
    title = re.sub(r" #\d+$", "", test.title).rpartition(" > ")[2]
    function = re.match(r"(?:\w+(?:::|\.))*(\w+)(?:$|[\[/])", title)
    return function[1] if function else title


def _body(source: str, test: Test) -> str | None:
    """Return what follows a test's name, up to the next line that is indented no deeper."""
    name = re.escape(_name_in_source(test))
    found = re.search(rf"(?<!\w){name}(?=\s*\(|[\"'`]\s*,)", source)
    if found is None:
        return None
    line = source[source.rfind("\n", 0, found.start()) + 1 : found.start()]
    indent = len(line) - len(line.lstrip())
    rest = source[found.end() : found.end() + _BODY_CHARACTERS]
    return re.split(rf"\n[ \t]{{0,{indent}}}[^\s)]", rest, maxsplit=1)[0]


def _words(texts: Iterable[str | None]) -> set[str]:
    found = {word for text in texts for word in _WORD.findall(text or "")}
    return {word for word in found if not _COMMON.fullmatch(word)}


async def plausible(
    commits: Commits, side: JudgingSide, gone: Collection[Test], new: Collection[Test]
) -> set[str]:
    """Return the names of the tests that are `gone`, and may live on in the `new` ones.

    A test whose source cannot be found gets the benefit of the doubt.
    """
    paths = {*side.files, *side.added_tests}
    sizes = await commits.sizes(
        {f"{at}:{it}" for at in (side.head, side.candidate) for it in paths}
    )
    contents = await commits.read([it for it, size in sizes.items() if size <= _FILE_LIMIT_BYTES])
    old, now = (
        {path: contents.get(f"{commit}:{path}", b"").decode(errors="replace") for path in paths}
        for commit in (side.head, side.candidate)
    )
    # Tidying may move a test's values into a fixture or a table, so every added line counts.
    added = (set(now[path].splitlines()) - set(old[path].splitlines()) for path in paths)
    kept = _words(line for lines in added for line in lines)
    kept |= _words(_body(now.get(test.file or "", ""), test) for test in new)
    names = {_name_in_source(test) for test in new}

    def lives_on(test: Test) -> bool:
        if _name_in_source(test) in names:  # It has only gained or lost parameters.
            return True
        words = _words([_body(old.get(test.file or "", ""), test)])
        return len(words & kept) >= len(words) * _SHARE_THAT_MUST_STAY

    return {test.name for test in gone if lives_on(test)}
