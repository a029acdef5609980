"""Finding the files that a task's words name, so that two tasks on one file do not run at once.

The files need not exist yet, so only the words decide. A file that is missed costs a conflict at
worst, and a word that is taken for one costs some time.
"""

import re
from collections.abc import Sequence

from dsh_switchboard.core.text import normalized

_MOST = 100
_ADDRESS = re.compile(r"://\S+")
# Chinese puts no space around a path, so a name in Chinese is found only in backticks.
_WORD = re.compile(r"`([\w./\\@+-]{1,300})`|([A-Za-z0-9_./\\@+-]+)(\()?")
_WITH_EXTENSION = re.compile(r".*[^/.]\.[a-z][a-z0-9]{0,9}")
# With no folder, a name such as `order.total` is usually code, so it must end in one of these.
_EXTENSIONS = """
    py pyi js jsx mjs cjs ts tsx vue svelte astro go rs java kt scala rb php cs c h cc cpp hpp swift
    dart ex exs lua sh sql tf proto html css scss md mdx rst txt json yaml yml toml ini cfg xml csv
"""
_KNOWN_EXTENSIONS = frozenset(_EXTENSIONS.split())
_WITHOUT_EXTENSION = ("makefile", "dockerfile", "gemfile", "go.mod", ".gitignore")
_NOT_FILES = re.compile(
    r"(node|next|nuxt|vue|react|express|three|d3|chart|nest)\.js|(res|resp|response|req|request)\.json"
)


def in_text(text: str) -> list[str]:
    """Return the paths in a text, in lower case and in order."""
    found: dict[str, None] = {}
    for quoted, plain, is_called in _WORD.findall(_ADDRESS.sub(" ", normalized("NFKC", text))):
        path = (quoted or plain).lower().replace("\\", "/").rstrip(".")
        path = path.removeprefix("@").removeprefix("./")
        if not is_called and _is_path(path):
            found[path] = None
    return list(found)[:_MOST]


def _is_path(word: str) -> bool:
    folder, _, name = word.rpartition("/")
    if name in _WITHOUT_EXTENSION:
        return True
    if not _WITH_EXTENSION.fullmatch(name) or _NOT_FILES.fullmatch(word):
        return False
    return bool(folder) or name.rpartition(".")[2] in _KNOWN_EXTENSIONS


def in_common(some: Sequence[str], others: Sequence[str]) -> str | None:
    """Return a file that two lists share. One may leave out folders, as `a.py` for `src/a.py`."""
    names = {each.rpartition("/")[2] for each in others}
    for path in some:
        if path.rpartition("/")[2] in names and any(_may_be_same(path, it) for it in others):
            return path
    return None


def _may_be_same(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return f"/{longer}".endswith(f"/{shorter}")
