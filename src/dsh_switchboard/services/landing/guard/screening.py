"""The guard's first step, which runs nothing: it looks for protected paths, secrets and junk."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from anyio import to_thread

from dsh_switchboard.core.text import some_of
from dsh_switchboard.services import secrets
from dsh_switchboard.services.landing.guard import judging_paths
from dsh_switchboard.services.landing.guard.trees import Difference, Trees
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.workspaces.git import readable_name

LARGE_BYTES = 5 * 2**20
_READ_AT_ONCE_BYTES = 16 * 2**20
_FILES_NAMED = 10
# This matches a path up to the end of a folder of installed packages or compiled code.
_INSTALLED = re.compile(r"(?:^|.*?/)(?:node_modules|\.venv|site-packages|__pycache__)(?=/|$)", re.S)
_MARKS_ENVIRONMENT = re.compile(r"(.+)/(?:pyvenv\.cfg|conda-meta/history)", re.S)
_PROSE = (".md", ".mdx", ".rst", ".adoc")


@dataclass(frozen=True)
class Objections:
    """What is wrong with a change's files, in words for its author."""

    text: str
    has_secret: bool


def _named(paths: list[str]) -> str:
    return some_of([readable_name(each) for each in paths], _FILES_NAMED)


def about_protected(rules: GuardRules, paths: list[str]) -> str | None:
    if protected := rules.protected_among(paths):
        return (
            f"It changes {_named(protected)}, which the person has protected. No task may change "
            "that, whoever approves. Take the change out."
        )
    return None


async def screen(
    trees: Trees, rules: GuardRules, base: str, commit: str, request: str
) -> Objections | None:
    """Look at what a commit changes. `request` is the task, which may ask for a large file."""
    differences = await trees.differences(base, commit)
    said = [about_protected(rules, [each.path for each in differences])]
    # A file that has only been moved or copied brings nothing new into the repository.
    old_blobs = {each.old.content for each in differences if each.old}
    written = [each for each in differences if each.new and each.new.content not in old_blobs]
    folders = {folder for each in written if (folder := _installed_folder(each.path))}
    files = [each for each in written if not _INSTALLED.match(each.path)]
    sizes = await trees.sizes(
        {str(file.content) for each in files for file in (each.old, each.new) if file}
        | {f"{base}:{folder}" for folder in folders}
    )
    if junk := _outermost(each for each in folders if f"{base}:{each}" not in sizes):
        said.append(
            f"It adds {_named(junk)}, which is installed or compiled and is no source. Add it to "
            ".gitignore, and take it out with `git rm -r --cached`."
        )
    inside_junk = tuple(f"{folder}/" for folder in junk)
    files = [each for each in files if not each.path.startswith(inside_junk)]

    def size(difference: Difference, *, before: bool = False) -> int:
        file = difference.old if before else difference.new
        return sizes.get(str(file.content), 0) if file else 0

    large = [each.path for each in files if size(each, before=True) <= LARGE_BYTES < size(each)]
    if unasked := [path for path in large if posixpath.basename(path) not in request]:
        said.append(
            f"It adds {_named(unasked)}, which is over {LARGE_BYTES // 2**20} MiB and which the "
            "task does not name. Take it out."
        )
    small = [each for each in files if max(size(each), size(each, before=True)) <= LARGE_BYTES]
    found = await _secrets_in(trees, base, _in_batches(small, [size(each) for each in small]))
    if found:
        said.append(
            f"It seems to add a secret: {some_of(found, _FILES_NAMED)}. Read such a value from the "
            "environment, or put an obvious placeholder such as <token> in its place."
        )
    text = "\n".join(filter(None, said))
    return Objections(text, has_secret=bool(found)) if text else None


def _installed_folder(path: str) -> str | None:
    if found := _INSTALLED.match(path):
        return found[0]
    found = _MARKS_ENVIRONMENT.fullmatch(path)
    return found[1] if found else None


def _outermost(folders: Iterator[str]) -> list[str]:
    kept: list[str] = []
    for folder in sorted(f"{each}/" for each in folders):
        if not (kept and folder.startswith(kept[-1])):
            kept.append(folder)
    return [each.removesuffix("/") for each in kept]


def _in_batches(files: list[Difference], sizes: list[int]) -> Iterator[list[Difference]]:
    batch: list[Difference] = []
    total = 0
    for file, size in zip(files, sizes, strict=True):
        batch.append(file)
        total += size
        if total >= _READ_AT_ONCE_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _lines(content: bytes) -> list[str]:
    """Return a file's lines, or none if it is not text."""
    return [] if b"\0" in content[:8000] else content.decode(errors="replace").split("\n")


async def _secrets_in(trees: Trees, base: str, batches: Iterator[list[Difference]]) -> list[str]:
    """Return the place and the kind of a secret for each file that gains one, never the secret."""
    found = []
    for batch in batches:
        blobs = {str(file.content) for each in batch for file in (each.old, each.new) if file}
        contents = await trees.read(blobs)
        for_scan: list[dict[int, str]] = []
        for each in batch:
            old, new = (
                _lines(contents.get(str(file.content), b"")) if file else []
                for file in (each.old, each.new)
            )
            known = set(map(str.strip, old))
            for_scan.append({n: it for n, it in enumerate(new, 1) if it.strip() not in known})
        kinds = await _scan([each.path for each in batch], [_text(it) for it in for_scan])
        for each, added, kind in zip(batch, for_scan, kinds, strict=True):
            if kind and (place := await _place_of_secret(trees, base, each.path, added, kind)):
                found.append(place)
            if len(found) > _FILES_NAMED:
                return found
    return found


def _text(lines: dict[int, str]) -> str:
    return "\n".join(lines.values())


async def _scan(paths: list[str], texts: list[str]) -> list[str | None]:
    # Tests and manuals are full of made-up passwords, so only a provider's own format counts there.
    by_format = [judging_paths.is_test(path) or path.endswith(_PROSE) for path in paths]
    return await to_thread.run_sync(secrets.kinds_in, texts, by_format, abandon_on_cancel=True)


async def _place_of_secret(
    trees: Trees, base: str, path: str, added: dict[int, str], kind: str
) -> str | None:
    """Say where a file's secret is, or return None if the branch has those lines already."""
    kinds = await _scan([path] * len(added), list(added.values()))
    suspects = {number: it for number, it in zip(added, kinds, strict=True) if it}
    for number, kind_in_line in suspects.items():
        # The first line of every private key is the same, so that one is never taken for known.
        search = ("grep", "--quiet", "--fixed-strings", "-f", "-", base)
        line = added[number].strip()
        if kind_in_line == "private key" or (await trees.git.attempt(*search, feed=line)).exit_code:
            return f"{readable_name(path)}, line {number} ({kind_in_line})"
    return None if suspects else f"{readable_name(path)} ({kind})"
