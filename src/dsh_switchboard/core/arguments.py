"""Parses and validates the arguments of a tool call.

Models often get the form slightly wrong: another letter case, a list sent as JSON text, or an empty
string for an argument that they mean to leave out. Such slips are accepted. An unknown argument or
a wrong value is refused.
"""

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
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, sentence, shorten, trim

BODY_LIMIT_BYTES = 64 * 1024
NAME_LIMIT = 4096
_PROBLEMS_SHOWN = 5


def _check_name(text: str) -> str:
    if len(text) > NAME_LIMIT:
        raise PydanticCustomError(
            "too_large", _("is over the limit of {limit} characters", limit=NAME_LIMIT)
        )
    if not trim(text):
        raise ValueError(_("is blank"))
    return trim(text)


def bounded_text(limit_bytes: int) -> AfterValidator:
    """Return a validator that refuses blank or oversized text, and keeps other text as written."""

    def check(text: str) -> str:
        size = len(text.encode())
        if size > limit_bytes:
            raise PydanticCustomError(
                "too_large",
                _(
                    "is {size} bytes, over the limit of {limit} KiB. Put it in a file and name "
                    "the path",
                    size=size,
                    limit=limit_bytes // 1024,
                ),
            )
        if not trim(text):
            raise ValueError(_("is blank"))
        return text

    return AfterValidator(check)


def at_most(characters: int) -> AfterValidator:
    """Return a validator that refuses text of more than this many characters."""

    def check(text: str) -> str:
        if len(text) > characters:
            raise ValueError(_("is over the limit of {limit} characters", limit=f"{characters:,}"))
        return text

    return AfterValidator(check)


def clamped(default: int, most: int) -> BeforeValidator:
    """Return a validator that caps a count at `most`, and uses `default` unless it is positive."""

    def clamp(value: object) -> int:
        try:
            number = float(str(value))
            if number <= 0:
                return default
            whole = int(min(number, most))
            return max(whole, 1)  # A fraction such as 0.5 counts as one.
        except ValueError:
            return default

    return BeforeValidator(clamp)


Name = Annotated[str, AfterValidator(_check_name)]
"""An id, a path or another short value, which is trimmed."""
Body = Annotated[str, bounded_text(BODY_LIMIT_BYTES)]
"""Long free text, such as a message."""
Note = Annotated[str, bounded_text(NAME_LIMIT)]
"""Short free text."""


class Arguments(BaseModel):
    """The base class of every tool's arguments.

    Fields are snake_case in Python, and camelCase in what the model sends.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        coerce_numbers_to_str=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_leniently(cls, raw: object) -> object:
        """Correct the spelling of keys and the form of values, before pydantic validates them."""
        raw = _decoded(raw) if isinstance(raw, str) else raw
        if not isinstance(raw, dict):
            return raw
        fields = _fields_by_loose_name(cls)
        values: dict[str, object] = {}
        for key, value in raw.items():
            field = fields.get(_loose(str(key)))
            if field is None:
                known = ", ".join(str(each.alias) for each in fields.values()) or "none"
                raise ValueError(
                    _(
                        "unknown argument {key}; known: {known}",
                        key=repr(shorten(str(key), 80)),
                        known=known,
                    )
                )
            is_blank = value is None or (isinstance(value, str) and not trim(value))
            if is_blank and not field.is_required():  # The model meant to leave it out.
                continue
            if field.alias in values:  # Two spellings, such as `task_id` and `taskId`, were sent.
                raise ValueError(_("{name} is given twice", name=field.alias))
            values[str(field.alias)] = _coerced(str(field.alias), value, field.annotation)
        return values


def parse_arguments(model: type[Arguments], raw: object) -> Any:
    """Return the validated arguments, or raise a refusal that names the wrong ones.

    The message repeats no value, since a value may be huge or secret.
    """
    try:
        return model.model_validate({} if raw is None else raw)
    except ValidationError as error:
        problems = error.errors(include_input=False)
    except RecursionError:
        raise Refusal("invalid-argument", _("An argument is nested too deeply.")) from None
    lines = []
    for problem in problems[:_PROBLEMS_SHOWN]:
        where = ".".join(str(part) for part in problem["loc"])
        what = problem["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {what}" if where else what)
    too_large = any(problem["type"] == "too_large" for problem in problems)
    raise Refusal("too-large" if too_large else "invalid-argument", sentence("; ".join(lines)))


def _loose(name: str) -> str:
    """Return a name without its letter case, underscores and hyphens, for loose comparison."""
    return fold(name).replace("_", "").replace("-", "")


@cache
def _fields_by_loose_name(model: type[Arguments]) -> dict[str, FieldInfo]:
    return {_loose(str(field.alias)): field for field in model.model_fields.values()}


def _decoded(text: str) -> object:
    try:
        return read_json(trim(text))
    except ValueError:
        raise ValueError(_("is not valid JSON")) from None


def _bare_type(annotation: Any) -> Any:
    """Return the type without its `| None` and its validators."""
    if get_origin(annotation) in (Union, UnionType):
        return _bare_type(next(arm for arm in get_args(annotation) if arm is not NoneType))
    if get_origin(annotation) is Annotated:
        return _bare_type(get_args(annotation)[0])
    return annotation


def _coerced(name: str, value: object, annotation: Any) -> object:
    """Convert a value to the form that its field wants, where the model's meaning is clear."""
    wanted = _bare_type(annotation)
    if isinstance(value, str) and "\x00" in value:
        raise ValueError(_("{name} holds a NUL character, which cannot be stored", name=name))
    if get_origin(wanted) is list:
        if isinstance(value, str) and trim(value).startswith(("[", "{")):
            try:
                value = _decoded(value)
            except ValueError as error:
                raise ValueError(f"{name} {error}") from None
        items = value if isinstance(value, list) else [value]
        return [_coerced(name, item, get_args(wanted)[0]) for item in items]
    if get_origin(wanted) is Literal and isinstance(value, str | bool):
        # The choice that the model meant is returned. Any other value is left for pydantic.
        matches = (word for word in get_args(wanted) if _loose(word) == _loose(str(value)))
        return next(matches, value)
    if wanted in (bool, int, float) and isinstance(value, str):
        return fold(value)  # pydantic can then parse text such as " True", or full-width digits.
    return value
