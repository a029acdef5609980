"""Reads the JSON files of dsh-forge and dsh-domain-bridge into checked records.

A record that is malformed is noted and skipped, so that it keeps no other from being imported.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from dsh_switchboard.core.foreign_json import read_json, storable
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.store import Transaction


def _milliseconds(value: object) -> object:
    """Convert an ISO date to milliseconds since the epoch, and pass any other value on."""
    if not isinstance(value, str) or value.strip().isdigit():
        return value
    moment = datetime.fromisoformat(value.strip())
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def shaped(pattern: str, in_words: Callable[[], str]) -> AfterValidator:
    """Return a validator that requires a pattern, and explains it `in_words` when it fails.

    pydantic's own `pattern` would show the person the regular expression.
    """

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(_("must be {shape}", shape=in_words()))
        return text

    return AfterValidator(check)


Moment = Annotated[int, Field(ge=0, lt=10**14), BeforeValidator(_milliseconds)]
"""A time in milliseconds, which a file may also give as an ISO date."""
Id = Annotated[
    str,
    Field(min_length=1, max_length=200),
    BeforeValidator(lambda v: v.strip() if isinstance(v, str) else v),
]
Count = Annotated[int, Field(ge=0, lt=10**9)]


class Record(BaseModel):
    """The base of the imported records. Keys are in camelCase, and a null counts as missing."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, raw: object) -> object:
        return {k: v for k, v in raw.items() if v is not None} if isinstance(raw, dict) else raw


R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class Item:
    """One thing to import, such as a message, a team or a lesson."""

    kind: str
    key: str
    """An id that is unique within the kind and the same at each run, so it is imported once."""
    where: str
    """The file and record that it comes from, for the report."""
    apply: Callable[[Transaction], str | None]
    """The function that stores it, and may return a remark for the person.

    It must refuse before its first write or not at all, since other items share its transaction.
    """


@dataclass
class Reader:
    """A reader of files, which collects what the person must be told."""

    problems: list[str] = field(default_factory=list)
    """The records that could not be imported, and why."""
    notes: list[str] = field(default_factory=list)
    """Remarks that are no failures."""

    def _bytes(self, path: Path) -> bytes | None:
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            self.problems.append(f"{path}: {error.strerror}")
            return None

    def _decode(self, data: bytes, where: str) -> Any:
        try:
            return storable(read_json(data))
        except ValueError as error:
            self.problems.append(_("{where}: not valid JSON ({error})", where=where, error=error))
            return None

    def document(self, path: Path, model: type[R]) -> R | None:
        """Read a JSON file as one record. Return None if it is missing or malformed."""
        data = self._bytes(path)
        raw = None if data is None else self._decode(data, str(path))
        return None if raw is None else self.record(raw, model, str(path))

    def lines(self, path: Path, model: type[R]) -> Iterator[tuple[R, str]]:
        """Yield each sound record of a file of JSON lines, with where it is."""
        for number, line in enumerate((self._bytes(path) or b"").splitlines(), 1):
            where = _("{path}, line {number}", path=path, number=number)
            if not line.strip(b"\xef\xbb\xbf \t"):  # It is blank, or only a byte-order mark.
                continue
            raw = self._decode(line, where)
            record = None if raw is None else self.record(raw, model, where)
            if record:
                yield record, where

    def each(
        self, raws: list[Any] | dict[str, Any], model: type[R], path: Path | str
    ) -> Iterator[tuple[R, str]]:
        """Yield each sound record of a JSON list or object, with where it is."""
        keyed = raws.items() if isinstance(raws, dict) else enumerate(raws, 1)
        for key, raw in keyed:
            name = raw.get("name") if isinstance(raw, dict) else None
            where = _("{path}, record {key}", path=path, key=key) + (
                f" ({one_line(str(name), 60)})" if name else ""
            )
            if record := self.record(raw, model, where):
                yield record, where

    def record(self, raw: object, model: type[R], where: str) -> R | None:
        """Check one value against a model. If it fails, note its first fault and return None."""
        try:
            return model.model_validate(raw)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            problem = first["msg"].removeprefix("Value error, ")
            self.problems.append(f"{where}: {name}: {problem}" if name else f"{where}: {problem}")
            return None
