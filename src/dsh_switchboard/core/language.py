"""Translates the text that a person reads. What models read stays English.

Code wraps a sentence in `_()` at the place where it is made. The result is English unless the code
runs inside `with speaking(language)`, as it does wherever the person is the reader.
"""

import gettext
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Literal

Language = Literal["en", "zh"]
CATALOGUES = Path(__file__).parents[1] / "locale"

_current: ContextVar[Language] = ContextVar("language", default="en")


def named(tag: str) -> Language:
    """Return the supported language for a tag such as `zh-CN` or `en_GB.UTF-8`, or else English."""
    return "zh" if tag.strip().casefold().startswith(("zh", "中文", "chinese")) else "en"


def of_locale() -> Language:
    """Return the language that the environment's locale asks for."""
    for variable in ("LC_ALL", "LC_MESSAGES", "LANG"):
        if tag := os.environ.get(variable):
            return named(tag)
    return "en"


def current() -> Language:
    return _current.get()


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """Make `_()` translate into this language for the duration of the block."""
    token = _current.set(language)
    try:
        yield
    finally:
        _current.reset(token)


def in_english(describe: Callable[[], str]) -> str:
    """Return a text as models and the store get it, whatever the present language is."""
    with speaking("en"):
        return describe()


def translations_of(describe: Callable[[], str]) -> dict[Language, str]:
    """Return a text in each language but English, for when its reader is not yet known."""
    with speaking("zh"):
        return {"zh": describe()}


@cache
def _translations(language: Language) -> gettext.NullTranslations:
    if language == "en":
        return gettext.NullTranslations()
    # `make generate` compiles this file from the `.po` beside it.
    with (CATALOGUES / f"{language}.mo").open("rb") as catalogue:
        return gettext.GNUTranslations(catalogue)


def _(text: str, /, **values: object) -> str:
    """Translate the text, and then fill in its `{fields}` with the values, untranslated."""
    translated = _translations(_current.get()).gettext(text)
    return translated.format(**values) if values else translated
