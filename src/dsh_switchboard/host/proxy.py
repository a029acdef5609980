"""Implements the host's protocols as remote calls.

A call such as `host.mail.deliver(...)` is sent as the name `mail.deliver` with JSON parameters, and
its result is validated against the protocol's return annotation. The transport decides where the
call goes: to the shim, or to another process.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from inspect import Signature, signature
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from dsh_switchboard.core import effects
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.host.facets import Host
from dsh_switchboard.host.wire import OpenTo

Transport = Callable[[str, dict[str, Any]], Awaitable[Any]]
"""A function that sends a method's name and parameters, and returns the method's result."""

_FACETS: dict[str, type] = get_type_hints(Host)


@dataclass(frozen=True)
class _Method:
    """What a protocol declares about one of its methods."""

    signature: Signature
    result: TypeAdapter[Any]
    open_to: OpenTo | None
    has_effect: bool


@cache
def _method(name: str) -> _Method:
    """Look up a method by a name such as `mail.deliver`."""
    facet, _dot, method = name.partition(".")
    declared = getattr(_FACETS[facet], method)
    typed = signature(declared, eval_str=True)
    return _Method(
        signature=typed,
        result=TypeAdapter(typed.return_annotation),
        open_to=getattr(declared, "open_to", None),
        has_effect=getattr(declared, "has_effect", False),
    )


class _Facet:
    """A stand-in for one protocol, which sends each method call over the transport."""

    def __init__(self, name: str, transport: Transport) -> None:
        self._name = name
        self._transport = transport

    def __getattr__(self, attribute: str) -> Callable[..., Awaitable[Any]]:
        name = f"{self._name}.{attribute}"
        method = _method(name)

        async def call(*args: object, **kwargs: object) -> Any:
            bound = method.signature.bind(self, *args, **kwargs)
            bound.apply_defaults()
            _self, *given = bound.arguments.items()
            parameters = {to_camel(key): to_jsonable_python(value) for key, value in given}
            try:
                result = await self._transport(name, parameters)
            except Refusal as refusal:
                # dsh raises an error with a code before it acts. An error with no code, which gets
                # the reason `host-error`, may have come halfway through.
                if method.has_effect and refusal.reason == "host-error":
                    raise OutcomeUnknown(refusal.reason, refusal.message) from None
                raise
            if method.has_effect:
                # From here on, a failure of the running tool cannot say that nothing happened.
                effects.note()
            return method.result.validate_python(result)

        return call


def host_over(transport: Transport) -> Host:
    facets: dict[str, Any] = {name: _Facet(name, transport) for name in _FACETS}
    return Host(**facets)


def absent_host() -> Host:
    """Return a host that refuses every call, for a process that runs outside dsh."""

    async def refuse(name: str, parameters: dict[str, Any]) -> None:
        raise Refusal("api-unavailable", _("This works only from a session inside dsh."))

    return host_over(refuse)


def allowed_callers(name: str) -> OpenTo | None:
    """Return which other processes may call a method, or None if none may or it is unknown."""
    try:
        return _method(name).open_to
    except (KeyError, AttributeError):
        return None


@cache
def _argument_validators(name: str) -> dict[str, TypeAdapter[Any]]:
    _self, *declared = _method(name).signature.parameters.values()
    return {each.name: TypeAdapter(each.annotation) for each in declared}


def arguments_of(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments, by their Python names, of a call that arrived over a transport."""
    return {
        key: validator.validate_python(parameters[to_camel(key)])
        for key, validator in _argument_validators(name).items()
    }


async def invoke(host: Host, name: str, parameters: dict[str, Any]) -> Any:
    """Run on `host` a call that arrived over a transport, and return its result as JSON values."""
    arguments = arguments_of(name, parameters)
    facet, _dot, method = name.partition(".")
    return to_jsonable_python(await getattr(getattr(host, facet), method)(**arguments))
