"""The language of what a person reads. What models read stays English.

Text is translated where it is made, with `_`. That follows `speaking`, which only the board, the
report and notifications set.
"""

import gettext
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Literal

from dsh_switchboard.core.text import fold

Language = Literal["en", "zh"]
CATALOGUES = Path(__file__).parents[1] / "locale"

_current: ContextVar[Language] = ContextVar("language", default="en")


def named(tag: str) -> Language:
    """The nearest to a tag such as `zh-CN` or `en_GB.UTF-8`."""
    return "zh" if fold(tag).startswith(("zh", "中文", "chinese")) else "en"


def of_locale() -> Language:
    return named(next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), ""))


def current() -> Language:
    return _current.get()


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    token = _current.set(language)
    try:
        yield
    finally:
        _current.reset(token)


@cache
def _translations(language: Language) -> gettext.NullTranslations:
    if language == "en":
        return gettext.NullTranslations()
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    with (CATALOGUES / f"{language}.po").open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


def _(text: str, /, **values: object) -> str:
    """Translate, and then fill in the `{fields}`. The values themselves stay as they are."""
    translated = _translations(_current.get()).gettext(text)
    return translated.format(**values) if values else translated
