"""The guard's first step, which runs nothing: it looks for protected paths, secrets and junk."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from anyio import to_thread

from dsh_switchboard.core.text import fold, some_of
from dsh_switchboard.services import secrets
from dsh_switchboard.services.domains import patterns
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.landing.guard import judging_paths
from dsh_switchboard.services.landing.guard.commits import Commits, Difference, File
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.workspaces import lfs, sparse
from dsh_switchboard.services.workspaces.git import readable_name

LARGE_BYTES = 5 * 2**20
_READ_AT_ONCE_BYTES = 8 * 2**20
_FILES_NAMED = 10
_VALUES_LOOKED_UP = 200  # Git searches the branch once for each. Any further ones count as new.
# This matches a path up to the end of a folder of installed packages or compiled code.
_INSTALLED = re.compile(r"(?:^|.*?/)(?:node_modules|\.venv|site-packages|__pycache__)(?=/|$)", re.S)
_MARKS_ENVIRONMENT = re.compile(r"(.+)/(?:pyvenv\.cfg|conda-meta/history)", re.S)
# Package managers leave these files, which a test's hand-made `node_modules` lacks.
_LEFT_BY_INSTALLER = (
    "/.package-lock.json",
    "/.modules.yaml",
    "/.yarn-integrity",
    "/.yarn-state.yml",
    "/INSTALLER",
    ".pyc",
)
_FILES_IN_A_FIXTURE = 20
_ASKS_FOR_LFS = re.compile(r"\blfs\b", re.IGNORECASE | re.ASCII)

# These are patterns as in `.gitignore`, in lower case. Samples are manuals, and code and
# translations that the author did not write.
_SAMPLES = """
    *.md *.mdx *.rst *.adoc *.po *.pot *.svg *.map *.min.js *.min.css
    vendor/ third_party/ node_modules/ site-packages/
"""
_CODE = """
    *.py *.pyi *.js *.jsx *.?js *.ts *.tsx *.?ts *.vue *.svelte *.astro *.html *.go *.rs *.java *.kt
    *.scala *.groovy *.gradle *.c *.h *.cc *.cpp *.hpp *.cs *.m *.swift *.dart *.rb *.php *.pl *.lua
    *.ex *.exs *.r *.sql *.tf *.ipynb
"""
_SAMPLE_PATTERNS, _CODE_PATTERNS = _SAMPLES.split(), _CODE.split()
_ENVIRONMENT_PATTERNS = [".env", ".env.*", "*.env", ".envrc"]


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
    commits: Commits, rules: GuardRules, base: str, commit: str, request: str
) -> Objections | None:
    """Look at what a commit changes. `request` is the task, which may ask for a large file."""
    differences = await commits.differences(base, commit)
    protected = about_protected(rules, [each.path for each in differences])
    if unseen := sparse.among(commits.repository.left_out, (each.path for each in differences)):
        # It has not been searched for secrets, so it is treated as if it had one.
        said_alone = evidence.outside_sparse_checkout([*map(readable_name, unseen)])
        return Objections(said_alone, has_secret=True)
    said = []
    # A file that has only been moved or copied brings nothing new into the repository.
    old_blobs = {each.old.content for each in differences if each.old}
    files = [each for each in differences if each.new and each.new.content not in old_blobs]
    if junk := await _new_installations(commits, base, files):
        outermost = sorted(it for it in junk if not _lies_in(posixpath.dirname(it), junk))
        said.append(
            f"It adds {_named(outermost)}, which is installed or compiled and is no source. Add it "
            "to .gitignore, and take it out with `git rm -r --cached`."
        )
        files = [each for each in files if not _lies_in(each.path, junk)]
    sizes = await commits.sizes(_blobs(files))
    large = [it.path for it in files if _size(it.old, sizes) <= LARGE_BYTES < _size(it.new, sizes)]
    if unasked := [path for path in large if not _is_named_in(request, path)]:
        said.append(
            f"It adds {_named(unasked)}, which is over {LARGE_BYTES // 2**20} MiB and which the "
            "task does not name. Take it out."
        )
    if not _ASKS_FOR_LFS.search(request) and (rules_files := await _new_lfs_rules(commits, files)):
        said.append(
            f"It puts more files into LFS, in {_named(rules_files)}, where no diff shows them. The "
            "task does not ask for that, so take it out."
        )
    found: list[str] = []
    for batch in _in_batches(files, sizes):
        found += await _secrets_in(commits, base, batch)
    if found:
        said.append(
            f"It seems to add a secret: {some_of(found, _FILES_NAMED)}. Read such a value from the "
            "environment, or put an obvious placeholder such as <token> in its place. A test can "
            "make its key when it runs."
        )
    if said and not protected:
        said.append("Only the person can overrule this, with `switchboard task accept`.")
    text = "\n".join(filter(None, [protected, *said]))
    return Objections(text, has_secret=bool(found)) if text else None


# Junk.


async def _new_installations(commits: Commits, base: str, files: list[Difference]) -> set[str]:
    """Return the folders of installed or compiled files that the branch does not have."""
    inside = defaultdict(list)
    for each in files:
        if found := _INSTALLED.match(each.path):
            # A link in place of such a folder is junk too. A plain file with its name is not.
            if found[0] != each.path or not (each.new and each.new.is_plain):
                inside[found[0]].append(each.path)
        elif found := _MARKS_ENVIRONMENT.fullmatch(each.path):
            inside[found[1]].append(each.path)
    folders = [folder for folder, paths in inside.items() if not _is_fixture(folder, paths)]
    on_branch = await commits.sizes([f"{base}:{folder}" for folder in folders])
    return {folder for folder in folders if f"{base}:{folder}" not in on_branch}


async def _new_lfs_rules(commits: Commits, files: list[Difference]) -> list[str]:
    """Return the files of attributes that gain a line about LFS."""
    changed = [each for each in files if posixpath.basename(each.path) == ".gitattributes"]
    contents = await commits.read(_blobs(changed))

    def rules(file: File | None) -> set[bytes]:
        lines = contents.get(str(file.content), b"").splitlines() if file else []
        return {line.strip() for line in lines if b"filter=lfs" in line}

    return [each.path for each in changed if rules(each.new) - rules(each.old)]


def _is_fixture(folder: str, paths: list[str]) -> bool:
    """Say whether a folder of packages was made by hand, for a test of code that looks for them."""
    return (
        folder.endswith(("/node_modules", "/site-packages"))
        and judging_paths.is_test(f"{folder}/")
        and len(paths) <= _FILES_IN_A_FIXTURE
        and not any(path == folder or path.endswith(_LEFT_BY_INSTALLER) for path in paths)
    )


def _lies_in(path: str, folders: Collection[str]) -> bool:
    while path and path not in folders:
        path = posixpath.dirname(path)
    return bool(path)


def _is_named_in(request: str, path: str) -> bool:
    """Say whether a text has a file's whole name. Chinese puts no space around one."""
    name = re.escape(fold(posixpath.basename(path)))
    return bool(re.search(rf"(?<![\w.-]){name}(?![\w-]|\.\w)", fold(request), re.ASCII))


def _blobs(files: list[Difference]) -> set[str]:
    return {str(file.content) for each in files for file in (each.old, each.new) if file}


def _size(file: File | None, sizes: dict[str, int]) -> int:
    return sizes.get(str(file.content), 0) if file else 0


# Secrets.


def _in_batches(files: list[Difference], sizes: dict[str, int]) -> Iterator[list[Difference]]:
    """Yield as many files as may be read at once. No version over the limit of size is read."""
    batch: list[Difference] = []
    total = 0
    for each in files:
        if _size(each.new, sizes) > LARGE_BYTES:
            continue
        old = each.old if _size(each.old, sizes) <= LARGE_BYTES else None
        batch.append(Difference(each.path, old, each.new))
        total += _size(old, sizes) + _size(each.new, sizes)
        if total >= _READ_AT_ONCE_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


async def _secrets_in(commits: Commits, base: str, files: list[Difference]) -> list[str]:
    """Return the place and the kind of a secret for each file that gains one, never the secret."""
    contents = await commits.read(_blobs(files))

    def lines(file: File | None) -> list[str]:
        content = contents.get(str(file.content), b"") if file else b""
        in_lfs = lfs.file_behind(content, commits.repository.lfs_store)
        if in_lfs and in_lfs.is_file() and in_lfs.stat().st_size <= LARGE_BYTES:
            content = in_lfs.read_bytes()
        is_text = b"\0" not in content[:8000]
        return content.decode(errors="replace").split("\n") if is_text else []

    def scan() -> list[list[secrets.Find]]:
        texts = [_added(lines(each.old), lines(each.new)) for each in files]
        return secrets.finds_in(texts, [_reading_of(each.path) for each in files])

    finds = await to_thread.run_sync(scan, abandon_on_cancel=True)
    known = await _on_branch(commits, base, [find.value for each in finds for find in each])
    places = []
    for file, found in zip(files, finds, strict=True):
        if new := next((find for find in found if find.value not in known), None):
            places.append(f"{readable_name(file.path)}, line {new.line} ({new.kind})")
    return places


def _added(old: list[str], new: list[str]) -> str:
    """Return a file with its old lines left blank, but for those that give a new line its meaning.

    That is the line before it, which may have a value's name, and the heading of a private key.
    """
    known = {"", *map(str.strip, old)}
    is_new = [line.strip() not in known for line in new]
    return "\n".join(
        line if any(is_new[index : index + 2]) or line.lstrip().startswith("-----") else ""
        for index, line in enumerate(new)
    )


def _reading_of(path: str) -> secrets.Reading:
    name = path.lower()
    if patterns.matches(_ENVIRONMENT_PATTERNS, posixpath.basename(name)):
        return "settings"
    if judging_paths.is_test(path) or patterns.matches(_SAMPLE_PATTERNS, name):
        return "samples"
    return "code" if patterns.matches(_CODE_PATTERNS, posixpath.basename(name)) else "settings"


async def _on_branch(commits: Commits, base: str, values: list[str]) -> set[str]:
    """Return those of these values that the branch has already, so that they are no new leak."""
    asked = list(dict.fromkeys(values))[:_VALUES_LOOKED_UP]
    if not asked:
        return set()
    # The person's settings could add to each line of the output, which must be a value alone.
    plain = "-h --only-matching --no-line-number --no-column --no-color"
    script = f'git grep {plain} -I -F -f - "$1" -- :/ "${{@:2}}" | sort -u'
    pathspecs = sparse.excluding(commits.repository.left_out)
    found = await commits.git.shell(script, base, *pathspecs, feed="\n".join(asked).encode())
    return set(found.decode(errors="replace").split("\n"))
