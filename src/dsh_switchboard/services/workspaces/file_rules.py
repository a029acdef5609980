"""Makes a copy ignore, convert and filter files just as the person's checkout does.

A clone gets only the rules that are committed. The rules in the checkout's git directory, and in
the files that its configuration names, have to be carried over.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.services.workspaces import lfs
from dsh_switchboard.services.workspaces.git import Git, complaint
from dsh_switchboard.services.workspaces.records import Rules

_LINE_ENDING_SETTINGS = r"^core\.(autocrlf|eol|safecrlf)$"
# This finds the filter's name in a line of attributes, such as "*.psd filter=lfs".
_FILTER = re.compile(r"^[^#\n]*\sfilter=(\S+)", re.MULTILINE)
# This script prints each of its arguments that is a file. It adds a line break after each, so that
# one file's last line does not run into the next file's first.
_JOIN_FILES = 'for file; do if test -f "$file"; then cat -- "$file"; echo; fi; done'
_SETUP_HEADING = "# What the setup made"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


async def survey(git: Git, git_dir: Path, commit: str, pathspecs: list[str]) -> Rules:
    """Read a checkout's rules, and refuse those that a copy could not follow.

    `pathspecs` exclude the paths of the commit that a copy will not have.
    """
    excludes_file = await _personal_file(git, "core.excludesFile", "ignore")
    attributes_file = await _personal_file(git, "core.attributesFile", "attributes")
    search = ("-h", "-E", "filter=|text|eol=|crlf", commit, "--", ":(glob)**/.gitattributes")
    found = await git.attempt("grep", *search, *pathspecs)
    if found.exit_code not in (0, 1):
        raise complaint("grep", found)
    committed = found.stdout
    in_git_dir = await git.shell(_JOIN_FILES, git_dir / "info" / "attributes")
    personal = await git.shell(_JOIN_FILES, attributes_file)
    personal_filters = _filter_names(personal)
    named = [*_FILTER.findall(committed), *_filter_names(in_git_dir)]
    if "lfs" in (*named, *personal_filters):
        lfs.require_installed()
    # Any other filter that the repository names may keep its data or its key outside the commits,
    # where a copy would not find them. The person's own filters are carried over.
    if refused := next((name for name in named if name != "lfs"), None):
        message = _(
            "The repository uses the filter {name}, which runs and isolated teams cannot carry.",
            name=refused,
        )
        raise Refusal("unsupported-repository", message)
    settings = await _settings(git, _LINE_ENDING_SETTINGS) | lfs.settings()
    for name in set(personal_filters) - {"lfs"}:
        if driver := await _settings(git, rf"^filter\.{re.escape(name)}\.(clean|smudge|process)$"):
            # Unless the filter is required, git commits the unfiltered file whenever it fails. A
            # required filter needs both steps, so `cat` stands in for any that is not configured.
            defaults = {f"filter.{name}.{step}": "cat" for step in ("clean", "smudge")}
            settings |= defaults | driver | {f"filter.{name}.required": "true"}
    return Rules(
        excludes_file=excludes_file,
        attributes_file=attributes_file,
        settings=settings,
        marks_text=bool(committed or in_git_dir.strip() or personal.strip()),
    )


def _filter_names(attributes: bytes) -> list[str]:
    return _FILTER.findall(attributes.decode(errors="replace"))


async def _personal_file(git: Git, setting: str, usual_name: str) -> str:
    """Return the path that a git setting names, or else git's default path for that file."""
    found = await git.attempt("config", "--type=path", "--get", setting)
    if found.exit_code == 0:
        return str(git.cwd / found.stdout.removesuffix("\n"))
    return str(
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", usual_name)
    )


async def _settings(git: Git, pattern: str) -> dict[str, str]:
    """Return the git settings whose keys match a pattern. A key with no value means true."""
    entries = await git.paths("config", "--get-regexp", pattern)
    # Each entry is a key and, if it has a value, a line break and that value.
    pairs = (entry.partition("\n") for entry in entries)
    return {key: value if has_value else "true" for key, has_value, value in pairs}


async def carry_over(git: Git, rules: Rules, source: Path, target: Path) -> None:
    """Write the rules of the git directory `source` into the new git directory `target`.

    The person's attributes go to a separate file, which the copy must name as
    `core.attributesFile`. In `info/attributes` they would override the committed attributes, which
    they do not do in the person's checkout.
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
    """Return an ignore pattern for exactly this path, except that a line break becomes `?`."""
    escaped = re.sub(r"([\\*?\[ ])", r"\\\1", path)
    return "/" + re.sub(r"[\r\n]", "?", escaped)


async def ignore(git: Git, paths: Iterable[str]) -> None:
    """Have a copy ignore these paths from now on."""
    await _append(git, "exclude", [pattern_for(path) for path in paths])


async def ignore_setup_files(git: Git, paths: Iterable[str]) -> None:
    """Have a copy ignore these paths, in place of those that an earlier setup made."""
    lines = "".join(f"{line}\n" for line in (_SETUP_HEADING, *map(pattern_for, paths)))
    # `sed` drops the heading and all below it, and `cat` adds the new lines from standard input.
    rewrite = (
        "mkdir -p .git/info; cd .git/info; touch exclude; "
        '{ sed "/^$1$/,\\$d" exclude; cat; } > exclude.new; mv exclude.new exclude'
    )
    await git.shell(rewrite, _SETUP_HEADING, feed=os.fsencode(lines))


async def keep_committed_line_endings(git: Git) -> None:
    """Keep git from converting files that were committed with CRLF although marked as `text`.

    Git shows such a file as changed although nobody has touched it, which would put it into every
    commit and block every merge. Under `text=auto` it leaves the file's line endings as they are.
    """
    # These pathspecs select the files whose line endings git converts.
    converted = (":(attr:text)", ":(attr:!text eol=lf)", ":(attr:!text eol=crlf)")
    names = await git.paths(
        "grep", "--cached", "--files-with-matches", "-e", "\r$", "--", *converted
    )
    # A pattern in an attributes file is put in quotes, inside which `\` and `"` are escaped.
    quoted = (re.sub(r'([\\"])', r"\\\1", pattern_for(name)) for name in names)
    await _append(git, "attributes", [f'"{pattern}" text=auto' for pattern in quoted])


async def _append(git: Git, name: str, lines: list[str]) -> None:
    """Append lines to a file in the copy's `.git/info`, from inside the sandbox."""
    if lines:
        text = os.fsencode("".join(f"\n{line}" for line in lines) + "\n")
        await git.shell('mkdir -p .git/info; cat >> ".git/info/$1"', name, feed=text)
