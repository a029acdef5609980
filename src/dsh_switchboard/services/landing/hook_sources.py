"""Finds the committed files that decide what the person's hooks do, so that no task's edit counts.

These are the hooks themselves, their managers' settings, and the scripts that they call.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.guard import judging_paths, named_scripts
from dsh_switchboard.services.landing.guard.commits import Commits, Difference, File
from dsh_switchboard.services.workspaces import hook_files

_SCRIPT_LIMIT_BYTES = 64 * 1024
_KEYS_IN_PACKAGE = ("lint-staged", "husky", "commitlint", "simple-git-hooks")
# The hook runs `python -m pre_commit`, which looks in the repository first.
_IN_PLACE_OF_PRE_COMMIT = re.compile(r"pre_commit(\.pyc?|/.*)?")
# In lint-staged's settings, a quoted text is a command unless it is the key of one.
_QUOTED = re.compile(r"""(["'`])(?P<text>[^"'`\n]*)\1(?P<is_key> ?:)?""")
# These are the usual ways in which a script asks for its own folder, and for the repository's.
_OWN_FOLDER = re.compile(r"\$\(dirname [^()]{0,40}\)")
_TOP_FOLDER = re.compile(r"\$\(git rev-parse --show-toplevel\)")


async def as_at_start(git: BranchGit, commit: str) -> dict[str, File | None]:
    """Return the person's version of each file of the hooks' that any task has changed."""
    branch, commits = git.branch, Commits(git)
    differences = await commits.differences(branch.persons_last, commit)
    edited = {each.path for each in differences if each.old}
    in_package = await _commands_in_package(commits, branch.persons_last) if edited else []
    scripts = [(script, ".") for script in (*_commands_in(branch.frozen_hooks), *in_package)]
    named = await named_scripts.find(commits, branch.persons_last, scripts, edited)
    # A hook may run the tests, which the guard looks after, and a task may have to change.
    called = {path for path in named.judges | named.programs if not judging_paths.is_test(path)}
    folders = tuple(
        f"{it}/" for it in (branch.repository.hooks.folder, *hook_files.MANAGERS_FOLDERS)
    )
    replaced = {}
    for each in differences:
        name = posixpath.basename(each.path)
        # Attributes can have git show a scanner "Binary files differ" in place of the change.
        is_settings = hook_files.SETTINGS.fullmatch(name) or name == ".gitattributes"
        takes_tools_place = each.old is None and _IN_PLACE_OF_PRE_COMMIT.fullmatch(each.path)
        if is_settings or takes_tools_place or each.path.startswith(folders) or each.path in called:
            replaced[each.path] = each.old
        elif is_package(each.path) and each.new:
            package = await _with_persons_part(commits, each)
            if package != each.new:
                replaced[each.path] = package
    return replaced


def is_package(path: str) -> bool:
    """Return whether a file is one of which only a part is put back."""
    return posixpath.basename(path) == "package.json"


def _commands_in(frozen: Path) -> Iterator[str]:
    """Yield the shell commands that the frozen hooks run, from the top of the repository."""
    import yaml  # Most sidecars never read any, and are spared the memory.

    for path in frozen.rglob("*"):
        if not path.is_file() or path.is_symlink() or path.stat().st_size > _SCRIPT_LIMIT_BYTES:
            continue
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if path.name.startswith((".lintstagedrc", "lint-staged.")):
            yield from _quoted_values(text)
        elif path.suffix in (".yaml", ".yml"):
            with suppress(yaml.YAMLError, RecursionError):
                yield from _commands_in_yaml(yaml.safe_load(text))
        elif path.suffix in ("", ".sh", ".legacy") and not path.name.startswith("."):
            own_folder = path.parent.relative_to(frozen).as_posix()
            yield own_folder.join(_OWN_FOLDER.split(_TOP_FOLDER.sub(".", text)))


def _commands_in_yaml(value: object) -> Iterator[str]:
    """Yield the commands in the settings of pre-commit or lefthook."""
    if isinstance(value, dict):
        yield from (it for key in ("entry", "run") if isinstance(it := value.get(key), str))
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _commands_in_yaml(each)


def _quoted_values(text: str) -> list[str]:
    return [each["text"] for each in _QUOTED.finditer(text) if not each["is_key"]]


async def _commands_in_package(commits: Commits, commit: str) -> list[str]:
    name = f"{commit}:package.json"
    with suppress(ValueError, AttributeError, RecursionError):
        package = json.loads((await commits.read([name])).get(name, b"{}"))
        return _quoted_values(json.dumps([package.get(key) for key in _KEYS_IN_PACKAGE]))
    return []


async def _with_persons_part(commits: Commits, package: Difference) -> File | None:
    """Return a `package.json` with the person's settings of hooks, and their scripts."""
    assert package.new
    blobs = [str(file.content) if file else "" for file in (package.old, package.new)]
    contents = await commits.read([each for each in blobs if each])
    try:
        old, new = (json.loads(contents.get(each, b"{}")) for each in blobs)
        mended = {key: value for key, value in new.items() if key not in _KEYS_IN_PACKAGE}
        mended |= {key: old[key] for key in _KEYS_IN_PACKAGE if key in old}
        if "scripts" in old:
            mended["scripts"] = new.get("scripts", {}) | old["scripts"]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return package.old or package.new
    if mended == new:
        return package.new
    return File(package.new.mode, f"{json.dumps(mended, indent=2)}\n".encode())
