"""Splitting a change into the judging side and the product, and building a tree with each alone."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.landing.guard import judging_parts, judging_paths, named_scripts
from dsh_switchboard.services.landing.guard.commits import Commits, Difference, File, Version
from dsh_switchboard.services.landing.guard.judging_paths import Kind


@dataclass(frozen=True)
class _Part:
    """The share of one changed file that is on the judging side."""

    difference: Difference
    kind: Kind
    with_new_code: File | None
    """The file as it is when the old tests judge the new code."""
    with_old_code: File | None
    """The file as it is when the new tests are tried on the old code."""
    may_be_product: bool = False
    """Whether it is code that a check runs, or that is only named like a test."""

    @property
    def is_added_test(self) -> bool:
        return self.kind == "test" and self.difference.old is None


@dataclass(frozen=True)
class JudgingSide:
    """What a change does to the judging side."""

    head: str
    candidate: str
    subfolder: str
    """The folder in which the checks run."""
    parts: list[_Part] = field(default_factory=list)
    touches_product: bool = True

    @property
    def files(self) -> list[str]:
        """The files that were edited or removed, and added configuration."""
        return [part.difference.path for part in self.parts if not part.is_added_test]

    @property
    def edited(self) -> set[str]:
        """The files that the branch has, and that were edited or removed."""
        return {part.difference.path for part in self.parts if part.difference.old}

    @property
    def added_tests(self) -> set[str]:
        return {part.difference.path for part in self.parts if part.is_added_test}

    def changes(self, *kinds: Kind) -> bool:
        return any(part.kind in kinds and not part.is_added_test for part in self.parts)

    def with_old_tests(self) -> list[Version]:
        """Return the trees in which the old judging side meets the new code, the oldest last.

        Added tests are left out too, since importing one could change what the others see.
        """
        if not self.parts:
            return []
        whole = self._restoring(self.parts) if self.touches_product else Version(self.head)
        # Some files on that side may also be the product. The rest must then meet their new
        # versions, or it would pass whatever has been done to them.
        others = [part for part in self.parts if not part.may_be_product]
        return [self._restoring(others), whole] if 0 < len(others) < len(self.parts) else [whole]

    def for_checks(self, version: Version, checks: Sequence[Check]) -> Version:
        """Return such a tree with the added tests that these checks name, and so cannot lack."""
        named = named_scripts.mentioned(_commands(checks, self.subfolder))
        added = (part.difference for part in self.parts if part.is_added_test)
        kept = {each.path: each.new for each in added if each.path in named}
        return Version(version.commit, {**version.replaced, **kept})

    def _restoring(self, parts: list[_Part]) -> Version:
        return Version(self.candidate, {it.difference.path: it.with_new_code for it in parts})

    def with_old_code(self) -> Version:
        """Return the tree in which the new tests meet the product as it is on the branch."""
        new = [part for part in self.parts if part.kind != "script"]
        if not self.touches_product and len(new) == len(self.parts):
            return Version(self.candidate)
        return Version(self.head, {part.difference.path: part.with_old_code for part in new})


def _commands(checks: Sequence[Check], subfolder: str) -> list[tuple[str, str]]:
    return [(it.target, posixpath.join(subfolder, it.cwd or "")) for it in checks]


async def find(
    commits: Commits,
    head: str,
    candidate: str,
    checks: Sequence[Check],
    subfolder: str,
    test_files: Collection[str] = (),
) -> JudgingSide:
    """Compare two commits. `test_files` are those that tests were seen to be in."""
    differences = await commits.differences(head, candidate) if checks else []
    edited = {each.path for each in differences if each.old}
    named = await named_scripts.find(commits, head, _commands(checks, subfolder), edited)
    parts, mixed = [], []
    for each in differences:
        kind = judging_paths.kind_of(each.path, is_new=each.old is None)
        may_be_product = not kind and (
            each.path in named.programs or (each.path in edited and each.path in test_files)
        )
        if may_be_product or each.path in named.judges or each.path in named.programs:
            kind = "script"
        elif kind == "test" and each.old and each.new and each.path not in test_files:
            may_be_product = judging_paths.may_be_product(each.path)
        if kind:
            parts.append(_Part(each, kind, each.old, each.new, may_be_product))
        elif judging_parts.has_settings(each.path) or (
            judging_parts.has_own_tests(each.path) and each.old and each.new
        ):
            mixed.append(each)
    touches_product = len(parts) < len(differences)
    parts += await _parts_of_mixed_files(commits, mixed)
    return JudgingSide(head, candidate, subfolder, parts, touches_product)


async def _parts_of_mixed_files(commits: Commits, mixed: list[Difference]) -> list[_Part]:
    blobs = {str(file.content) for each in mixed for file in (each.old, each.new) if file}
    contents = await commits.read(blobs)

    def spliced(path: str, file: File | None, other: File | None) -> File | None:
        content, wanted = (contents[str(it.content)] if it else b"" for it in (file, other))
        result = judging_parts.with_part_of(path, content, wanted)
        if result == content:
            return file
        # A file that is gone, or is a link, cannot be mended in part.
        return File(file.mode, result) if file and file.is_plain and result != wanted else other

    parts = []
    for each in mixed:
        with_new_code = spliced(each.path, each.new, each.old)
        if with_new_code != each.new:
            kind: Kind = "test" if judging_parts.has_own_tests(each.path) else "configuration"
            parts.append(_Part(each, kind, with_new_code, spliced(each.path, each.old, each.new)))
    return parts
