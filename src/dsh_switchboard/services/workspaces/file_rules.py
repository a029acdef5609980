"""Making a copy ignore, convert and filter files just as the person's checkout does.

A clone gets only the rules that are committed. Those in the checkout's git directory, and those
that its own configuration names, have to be carried over.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.workspaces.git import Git

_CONVERSIONS = r"^core\.(autocrlf|eol|safecrlf)$"
_FILTER = re.compile(r"^[^#\n]*\sfilter=(\S+)", re.MULTILINE)
# Each file's last line is ended, so that it does not run into the next file's first.
_JOIN_FILES = 'for file; do if test -f "$file"; then cat -- "$file"; echo; fi; done'
_SETUP_HEADING = "# What the setup made"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Rules(Data):
    excludes_file: str | None = None
    attributes_file: str | None = None
    settings: dict[str, str] = {}
    """The settings that say how files are converted."""
    marks_text: bool = True
    """Whether any attribute has git convert line endings."""


async def survey(git: Git, git_dir: Path) -> Rules:
    """Read a checkout's rules, and refuse those that a copy could not follow."""
    excludes_file = await _personal_file(git, "core.excludesFile", "ignore")
    attributes_file = await _personal_file(git, "core.attributesFile", "attributes")
    search = ("-h", "-E", "filter=|text|eol=|crlf", "HEAD", "--", ":(glob)**/.gitattributes")
    committed = (await git.attempt("grep", *search)).stdout
    local = await git.shell(_JOIN_FILES, git_dir / "info" / "attributes")
    own = await git.shell(_JOIN_FILES, attributes_file)
    personal = _filters(own)
    # A filter of the repository's may keep its data or its key outside the commits, as LFS does.
    refused = [*_FILTER.findall(committed), *_filters(local), *({"lfs"} & set(personal))]
    if refused:
        what = "Git LFS" if "lfs" in refused else f"the filter {refused[0]}"
        message = f"The repository uses {what}, which copies cannot carry. Leave isolate out."
        raise Refusal("unsupported-repository", message)
    settings = await _settings(git, _CONVERSIONS)
    for name in personal:
        if driver := await _settings(git, rf"^filter\.{re.escape(name)}\.(clean|smudge|process)$"):
            # Otherwise git would commit a file as it is whenever the filter fails.
            passing = {f"filter.{name}.{step}": "cat" for step in ("clean", "smudge")}
            settings |= passing | driver | {f"filter.{name}.required": "true"}
    return Rules(
        excludes_file=excludes_file,
        attributes_file=attributes_file,
        settings=settings,
        marks_text=bool(committed or local.strip() or own.strip()),
    )


def _filters(attributes: bytes) -> list[str]:
    return _FILTER.findall(attributes.decode(errors="replace"))


async def _personal_file(git: Git, setting: str, usual_name: str) -> str:
    found = await git.attempt("config", "--type=path", "--get", setting)
    if found.exit_code == 0:
        return str(git.cwd / found.stdout.removesuffix("\n"))
    return str(
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", usual_name)
    )


async def _settings(git: Git, pattern: str) -> dict[str, str]:
    entries = await git.paths("config", "--get-regexp", pattern)
    pairs = (entry.partition("\n") for entry in entries)
    return {key: value if has_value else "true" for key, has_value, value in pairs}


async def carry_over(git: Git, rules: Rules, source: Path, target: Path) -> None:
    """Write the rules of the git directory `source` into the new git directory `target`.

    The person's attributes file goes to `info/personal-attributes`, which the copy must name as
    its `core.attributesFile`, since it ranks below the committed rules and `info/attributes` above.
    """
    (target / "info").mkdir(exist_ok=True)
    wanted = {
        "exclude": (rules.excludes_file, source / "info" / "exclude"),
        "attributes": (source / "info" / "attributes",),
        "personal-attributes": (rules.attributes_file,),
    }
    for name, files in wanted.items():
        if present := [each for each in files if each and Path(each).is_file()]:
            content = await git.shell(_JOIN_FILES, *present)
            (target / "info" / name).write_bytes(content.replace(_BYTE_ORDER_MARK, b""))


def pattern_for(path: str) -> str:
    """Return the pattern that matches just this path. A line break in it matches any character."""
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"([\\*?\[ ])", r"\\\1", path))


async def ignore(git: Git, paths: Iterable[str]) -> None:
    """Have a copy ignore these paths from now on."""
    await _append(git, "exclude", [pattern_for(path) for path in paths])


async def ignore_setup_files(git: Git, paths: Iterable[str]) -> None:
    """Have a copy ignore these paths, in place of those that an earlier setup made."""
    lines = "".join(f"{line}\n" for line in (_SETUP_HEADING, *map(pattern_for, paths)))
    rewrite = (
        "mkdir -p .git/info; cd .git/info; touch exclude; "
        '{ sed "/^$1$/,\\$d" exclude; cat; } > exclude.new; mv exclude.new exclude'
    )
    await git.shell(rewrite, _SETUP_HEADING, feed=os.fsencode(lines))


async def spare_line_endings(git: Git) -> None:
    """Keep git from converting the files that were committed with CRLF in spite of `text`.

    Git shows such a file as changed although nobody has touched it, which would put it into every
    commit and block every merge. Under `text=auto` it leaves the file's line endings as they are.
    """
    converted = (":(attr:text)", ":(attr:!text eol=lf)", ":(attr:!text eol=crlf)")
    names = await git.paths(
        "grep", "--cached", "--files-with-matches", "-e", "\r$", "--", *converted
    )
    quoted = (re.sub(r'([\\"])', r"\\\1", pattern_for(name)) for name in names)
    await _append(git, "attributes", [f'"{pattern}" text=auto' for pattern in quoted])


async def _append(git: Git, name: str, lines: list[str]) -> None:
    if lines:
        text = os.fsencode("".join(f"\n{line}" for line in lines) + "\n")
        await git.shell('mkdir -p .git/info; cat >> ".git/info/$1"', name, feed=text)
