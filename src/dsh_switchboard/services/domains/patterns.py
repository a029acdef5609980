"""A domain's paths: patterns as in `.gitignore`, of which the last that matches decides."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field

from dsh_switchboard.core.arguments import Name, at_most
from dsh_switchboard.core.text import normalized, printable

PATTERNS_AT_MOST = 200
# The time to match a name grows with the power of this.
_STARS_AT_MOST = 4
_WILDCARD = re.compile(r"\\(.)|\*+|\?|\[(!?)(.)[^]]*\]")


@lru_cache(maxsize=8192)
def compiled(pattern: str) -> tuple[re.Pattern[str], bool]:
    """A regular expression that JavaScript reads too, and whether a match means "owned"."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        source, owns = GitIgnoreSpecPattern.pattern_to_regex(pattern)
        with warnings.catch_warnings(action="error", category=FutureWarning):
            if isinstance(source, str) and owns is not None:
                return re.compile(re.sub(r"\(\?P<\w+>", "(?:", source), re.DOTALL), owns
    except (ValueError, re.error, FutureWarning):
        pass
    raise ValueError(f"{pattern!r} is not a pattern as in .gitignore")


def checked(pattern: str) -> str:
    if len(re.findall(r"\*+", pattern)) > _STARS_AT_MOST:
        raise ValueError(f"{pattern!r} has over {_STARS_AT_MOST} wildcards")
    compiled(pattern)
    return pattern


def _cleaned(text: str) -> str:
    pattern = normalized("NFC", re.sub(r"^(!?)\.(/|$)", r"\1/", text))
    pattern = "**" if pattern == "/" else pattern
    if pattern != printable(pattern) or "\n" in pattern:
        raise ValueError("give each pattern as an item of its own, on one line")
    if ".." in pattern.split("/") or re.match(r"!?([A-Za-z]:[/\\]|~/)", pattern):
        raise ValueError(f"{pattern!r} must start from the repository's root")
    if re.search(r"\\[^!#\[\]?* \\]|\w\\\*", pattern):
        raise ValueError(f"write {pattern!r} with forward slashes")
    return checked(pattern)


Pattern = Annotated[Name, at_most(300), AfterValidator(_cleaned)]
Paths = Annotated[
    list[Pattern] | None,
    Field(
        max_length=PATTERNS_AT_MOST,
        description="Files that only the owner may edit, as in .gitignore: /src/api/, !*.md",
    ),
]


def matches(patterns: list[str], path: str) -> bool:
    """`path` has forward slashes, and starts from the root."""
    found = (owns for regex, owns in map(compiled, reversed(patterns)) if regex.search(path))
    return next(found, False)


def _example(pattern: str) -> str:
    """The simplest path that a pattern names, with `…` for each wildcard."""

    def filler(found: re.Match[str]) -> str:
        return found[1] or (found[3] if found[3] and not found[2] else "…")

    return _WILDCARD.sub(filler, pattern.replace("**/", "")).strip("/")


def _blend(ours: str, theirs: str) -> str:
    """Our example, with its wildcards filled in from theirs: `a/…/c` and `a/b/…` give `a/b/c`."""
    parts = ours.split("/")
    for place, (own, other) in enumerate(zip(parts, theirs.split("/"), strict=False)):
        if "…" in own:
            parts[place] = own.replace("…", other, 1)
    return "/".join(parts)


def examples(patterns: list[str], others: Iterable[str] = ()) -> Iterator[str]:
    """Paths, real or not, that stand for what the patterns own.

    Nearly any two patterns share some path, as `api/` and `web/` do in `web/api/x`. So only
    the obvious ones count, and those that the wildcards of `others`, such as `*.py`, suggest.
    """
    others = [each for each in others if not each.startswith("!")]
    ends = (each.rpartition("/")[2] for each in others)
    anchored = [_example(each) for each in others if "/" in each[:-1] and "*" in each]
    names = {"…", *(_example(each) for each in ends if "*" in each)}
    for pattern in (each for each in patterns if not each.startswith("!")):
        path, end = _example(pattern), pattern.rpartition("/")[2]
        is_file = re.search(r".\.[A-Za-z]\w*$", end)
        inside = [] if is_file else [f"{path}/{name}" for name in sorted(names)]
        beside = [f"{path[:-1]}{name}" for name in sorted(names)] if end in ("*", "**") else []
        blends = {_blend(path, each) for each in anchored} if "…" in path else set()
        inside += (f"{each}{tail}" for each in sorted(blends) for tail in ("", "/…"))
        yield from (each for each in (path, *beside, *inside) if matches(patterns, each))
