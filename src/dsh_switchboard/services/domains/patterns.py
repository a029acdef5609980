"""Validates and matches the patterns with which a domain claims files.

They are written as in `.gitignore`: the last one that matches decides, and `!` excludes. `examples`
makes up paths from them, so that two domains can be compared before any file exists.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field

from dsh_switchboard.core.arguments import Name, at_most
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import normalized, printable

PATTERNS_AT_MOST = 200
# Matching can take time proportional to a path's length raised to the number of wildcards.
_STARS_AT_MOST = 4
_WILDCARD = re.compile(r"\\(?P<escaped>.)|\*+|\?|\[(?P<negated>!?)(?P<first>.)[^]]*\]")


@lru_cache(maxsize=8192)
def compiled(pattern: str) -> tuple[re.Pattern[str], bool]:
    """Return a pattern's regular expression, and False if it is an exclusion that starts with `!`.

    The expression has no named groups, so that the shim's JavaScript can use it too.
    """
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        source, owns = GitIgnoreSpecPattern.pattern_to_regex(pattern)
        # `re` warns of a set such as `[[a]`, whose meaning may change, and that is refused too.
        with warnings.catch_warnings(action="error", category=FutureWarning):
            if isinstance(source, str) and owns is not None:
                return re.compile(re.sub(r"\(\?P<\w+>", "(?:", source), re.DOTALL), owns
    except (ValueError, re.error, FutureWarning):
        pass
    raise ValueError(f"{pattern!r} is not a pattern as in .gitignore")


def checked(pattern: str) -> str:
    """Return the pattern, or raise `ValueError` if it is invalid or could be slow to match."""
    if len(re.findall(r"\*+", pattern)) > _STARS_AT_MOST:
        raise ValueError(
            _("{pattern} has over {limit} wildcards", pattern=repr(pattern), limit=_STARS_AT_MOST)
        )
    compiled(pattern)
    return pattern


def cleaned(text: str) -> str:
    """Normalize a pattern that a caller gave, or raise `ValueError` with how to correct it."""
    without_leading_dot = re.sub(r"^(!?)\.(/|$)", r"\1/", text)  # `./src` becomes `/src`.
    pattern = normalized("NFC", without_leading_dot)
    if pattern == "/":  # The root itself means every file.
        pattern = "**"
    if pattern != printable(pattern) or "\n" in pattern:
        raise ValueError(_("give each pattern as an item of its own, on one line"))
    starts_at_drive_or_home = re.match(r"!?([A-Za-z]:[/\\]|~/)", pattern)
    if ".." in pattern.split("/") or starts_at_drive_or_home:
        raise ValueError(
            _("{pattern} must start from the repository's root", pattern=repr(pattern))
        )
    # A backslash may escape a special character, but may not separate folders, as in `src\api`.
    if re.search(r"\\[^!#\[\]?* \\]|\w\\\*", pattern):
        raise ValueError(_("write {pattern} with forward slashes", pattern=repr(pattern)))
    return checked(pattern)


Pattern = Annotated[Name, at_most(300), AfterValidator(cleaned)]
Paths = Annotated[
    list[Pattern] | None,
    Field(
        max_length=PATTERNS_AT_MOST,
        description="Files that only the owner may edit, as in .gitignore: /src/api/, !*.md",
    ),
]


def matches(patterns: list[str], path: str) -> bool:
    """Say whether the patterns own a path, which has forward slashes and starts from the root."""
    for pattern in reversed(patterns):
        regex, owns = compiled(pattern)
        if regex.search(path):
            return owns
    return False


def _example(pattern: str) -> str:
    """Return the simplest path that a pattern matches, with `…` for each wildcard."""

    def filler(found: re.Match[str]) -> str:
        if found["escaped"]:
            return found["escaped"]
        if found["first"] and not found["negated"]:
            return found["first"]  # The set `[abc]` is represented by `a`.
        return "…"

    return _WILDCARD.sub(filler, pattern.replace("**/", "")).strip("/")


def _blend(ours: str, theirs: str) -> str:
    """Fill the wildcards of one example from another: `a/…/c` and `a/b/…` give `a/b/c`."""
    parts = ours.split("/")
    for index, (own, other) in enumerate(zip(parts, theirs.split("/"), strict=False)):
        if "…" in own:
            parts[index] = own.replace("…", other, 1)
    return "/".join(parts)


def _candidates(pattern: str, file_names: list[str], other_paths: list[str]) -> Iterator[str]:
    """Yield a pattern's example, then its variations on other patterns' names and paths."""
    path = _example(pattern)
    last_part = pattern.rpartition("/")[2]
    yield path
    if last_part in ("*", "**"):
        # The example ends in the `…` of that wildcard, which each name replaces.
        yield from (path[:-1] + name for name in file_names)
    has_extension = re.search(r".\.[A-Za-z]\w*$", last_part)
    if not has_extension:  # It may name a folder.
        yield from (f"{path}/{name}" for name in file_names)
    if "…" in path:
        for blend in sorted({_blend(path, other) for other in other_paths}):
            yield blend
            yield f"{blend}/…"


def examples(patterns: list[str], others: Iterable[str] = ()) -> Iterator[str]:
    """Yield made-up paths that the patterns own, for testing whether two domains overlap.

    Nearly any two patterns share some path, as `api/` and `web/` do in `web/api/x`. So this yields
    only the obvious paths, and those that the wildcards in the other domain's patterns (`others`)
    suggest: `api/` against `*.py` yields `api/….py`.
    """
    others = [each for each in others if not each.startswith("!")]
    last_parts = [each.rpartition("/")[2] for each in others]
    file_names = sorted({"…", *(_example(each) for each in last_parts if "*" in each)})
    # A slash before its end ties a pattern to the root, so its example is a whole path.
    other_paths = [_example(each) for each in others if "/" in each[:-1] and "*" in each]
    for pattern in patterns:
        if not pattern.startswith("!"):
            candidates = _candidates(pattern, file_names, other_paths)
            yield from (path for path in candidates if matches(patterns, path))
