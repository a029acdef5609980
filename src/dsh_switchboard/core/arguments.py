"""Tool arguments, read as models really write them."""

from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.foreign_json import read_json
from dsh_switchboard.core.text import fold, shorten, trim

BODY_LIMIT_BYTES = 64 * 1024
NAME_LIMIT = 4096
_PROBLEMS_SHOWN = 5


def _check_name(text: str) -> str:
    if len(text) > NAME_LIMIT:
        raise PydanticCustomError("too_large", f"is over the limit of {NAME_LIMIT} characters")
    if not trim(text):
        raise ValueError("is blank")
    return trim(text)


def bounded_text(limit_bytes: int) -> AfterValidator:
    """Marks text that is kept exactly as written, is not blank and fits the limit."""

    def check(text: str) -> str:
        size = len(text.encode())
        if size > limit_bytes:
            raise PydanticCustomError(
                "too_large",
                f"is {size} bytes, over the limit of {limit_bytes // 1024} KiB. "
                "Put it in a file and name the path",
            )
        if not trim(text):
            raise ValueError("is blank")
        return text

    return AfterValidator(check)


def at_most(characters: int) -> AfterValidator:
    """Marks a name that is shorter than others."""

    def check(text: str) -> str:
        if len(text) > characters:
            raise ValueError(f"is over the limit of {characters:,} characters")
        return text

    return AfterValidator(check)


def clamped(default: int, most: int) -> BeforeValidator:
    """Marks a count that is capped at `most`, and falls back to `default` unless positive."""

    def clamp(value: object) -> int:
        try:
            number = float(str(value))
            return default if number <= 0 else max(int(min(number, most)), 1)
        except ValueError:
            return default

    return BeforeValidator(clamp)


Name = Annotated[str, AfterValidator(_check_name)]
Body = Annotated[str, bounded_text(BODY_LIMIT_BYTES)]
Note = Annotated[str, bounded_text(NAME_LIMIT)]


class Arguments(BaseModel):
    """Base of every tool's arguments. Fields are snake_case here and camelCase on the wire."""

    model_config = ConfigDict(
        alias_generator=to_camel, coerce_numbers_to_str=True, extra="forbid", frozen=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_leniently(cls, raw: object) -> object:
        raw = _decoded(raw) if isinstance(raw, str) else raw
        if not isinstance(raw, dict):
            return raw
        fields = _fields_by_plain_name(cls)
        values: dict[str, object] = {}
        for key, value in raw.items():
            field = fields.get(_plain(str(key)))
            if field is None:
                known = ", ".join(str(each.alias) for each in fields.values()) or "none"
                raise ValueError(f"unknown argument {shorten(str(key), 80)!r}; known: {known}")
            is_blank = value is None or (isinstance(value, str) and not trim(value))
            if is_blank and not field.is_required():
                continue
            if field.alias in values:
                raise ValueError(f"{field.alias} is given twice")
            values[str(field.alias)] = _coerced(str(field.alias), value, field.annotation)
        return values


def parse_arguments(model: type[Arguments], raw: object) -> Any:
    """Validate, or refuse with a message that names each wrong argument and repeats no value."""
    try:
        return model.model_validate({} if raw is None else raw)
    except ValidationError as error:
        problems = error.errors(include_input=False)
    except RecursionError:
        raise Refusal("invalid-argument", "An argument is nested too deeply.") from None
    lines = []
    for problem in problems[:_PROBLEMS_SHOWN]:
        where = ".".join(str(part) for part in problem["loc"])
        what = problem["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {what}" if where else what)
    too_large = any(problem["type"] == "too_large" for problem in problems)
    raise Refusal("too-large" if too_large else "invalid-argument", "; ".join(lines) + ".")


def _plain(name: str) -> str:
    return fold(name).replace("_", "").replace("-", "")


@cache
def _fields_by_plain_name(model: type[Arguments]) -> dict[str, FieldInfo]:
    return {_plain(str(field.alias)): field for field in model.model_fields.values()}


def _decoded(text: str) -> object:
    try:
        return read_json(trim(text))
    except ValueError:
        raise ValueError("is not valid JSON") from None


def _bare(annotation: Any) -> Any:
    """The type without its `| None` and its validators."""
    if get_origin(annotation) in (Union, UnionType):
        return _bare(next(arm for arm in get_args(annotation) if arm is not NoneType))
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    return annotation


def _coerced(name: str, value: object, annotation: Any) -> object:
    wanted = _bare(annotation)
    if isinstance(value, str) and "\x00" in value:
        raise ValueError(f"{name} holds a NUL character, which cannot be stored")
    if get_origin(wanted) is list:
        if isinstance(value, str) and trim(value).startswith(("[", "{")):
            try:
                value = _decoded(value)
            except ValueError as error:
                raise ValueError(f"{name} {error}") from None
        items = value if isinstance(value, list) else [value]
        return [_coerced(name, item, get_args(wanted)[0]) for item in items]
    if get_origin(wanted) is Literal and isinstance(value, str | bool):
        matches = (word for word in get_args(wanted) if _plain(word) == _plain(str(value)))
        return next(matches, value)
    if wanted in (bool, int, float) and isinstance(value, str):
        return fold(value)
    return value
