"""The base classes of the data that passes between dsh and Python, and marks for host methods."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

F = TypeVar("F", bound=Callable[..., Any])
OpenTo = Literal["any-process", "shared-logs"]
"""Which other Switchboard processes may call a host method. `open_to` explains the values."""


class Data(BaseModel):
    """An immutable record whose fields are snake_case in Python and camelCase in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
    )


Words = Annotated[str, AfterValidator(lambda text: text.replace("\x00", "\ufffd"))]
"""Text from dsh that will be stored. Each NUL is replaced, since PostgreSQL refuses it."""


class Event(Data):
    """Something that happened in the host. The shim emits it under the class's name."""

    by_name: ClassVar[dict[str, type["Event"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        Event.by_name[cls.__name__] = cls


def open_to(callers: OpenTo) -> Callable[[F], F]:
    """Mark a host method that other Switchboard processes may call, through the store.

    With `any-process`, any of them may. With `shared-logs`, the caller must use the same dsh home,
    unless this process has the setting `share_logs`.
    """

    def mark(method: F) -> F:
        method.__dict__["open_to"] = callers
        return method

    return mark


def has_effect(method: F) -> F:
    """Mark a method that changes the host, so that an unforeseen error is an unknown outcome."""
    method.__dict__["has_effect"] = True
    return method
