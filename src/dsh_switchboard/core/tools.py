"""The `@tool` decorator, which turns a typed function and its docstring into a tool for models."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from typing import Any, Generic, Literal, TypeVar

from dsh_switchboard.core.arguments import Arguments
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.schema import plain_schema

Role = Literal["session", "subagent", "peer", "person"]
"""The kind of caller: a top-level dsh session, a dsh subagent, an MCP client or the person."""

TOP_LEVEL: frozenset[Role] = frozenset({"session"})
IN_DSH: frozenset[Role] = frozenset({"session", "subagent"})
TOP_LEVEL_AND_PEERS: frozenset[Role] = frozenset({"session", "peer"})
EVERYONE: frozenset[Role] = frozenset({"session", "subagent", "peer"})

CallT = TypeVar("CallT")
"""The context that a tool is given, which says who calls. A higher layer defines its class."""
ArgumentsT = TypeVar("ArgumentsT", bound=Arguments)
ReceiptT = TypeVar("ReceiptT", bound=Receipt)


@dataclass(frozen=True)
class Tool(Generic[CallT, ArgumentsT, ReceiptT]):
    """A tool, as `tool` makes it. That function's docstring explains the options."""

    name: str
    description: str
    arguments: type[ArgumentsT]
    run: Callable[[CallT, ArgumentsT], Awaitable[ReceiptT]]
    roles: frozenset[Role]
    concurrent: bool = False
    chatter: bool = False
    argument_failure: Mapping[str, object] = field(default_factory=dict)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return plain_schema(self.arguments)


def tool(
    roles: frozenset[Role],
    *,
    concurrent: bool = False,
    chatter: bool = False,
    argument_failure: Mapping[str, object] | None = None,
) -> Callable[
    [Callable[[CallT, ArgumentsT], Awaitable[ReceiptT]]], Tool[CallT, ArgumentsT, ReceiptT]
]:
    """Make a tool of `async def name(call, args)`. The model reads the docstring.

    Args:
        roles: The kinds of caller that are offered the tool.
        concurrent: Whether dsh may run the tool beside other calls of the same step.
        chatter: Whether the tool only talks or waits. The loop breaker delays the mail of sessions
            that keep answering each other and call nothing but such tools.
        argument_failure: Further keys for the failure receipt, such as `{"verified": False}`, when
            the arguments are wrong. The tool then never runs, so it cannot add them itself.
    """

    def define(
        run: Callable[[CallT, ArgumentsT], Awaitable[ReceiptT]],
    ) -> Tool[CallT, ArgumentsT, ReceiptT]:
        return Tool(
            name=run.__name__,
            description=" ".join((run.__doc__ or "").split()),
            arguments=signature(run, eval_str=True).parameters["args"].annotation,
            run=run,
            roles=roles,
            concurrent=concurrent,
            chatter=chatter,
            argument_failure=argument_failure or {},
        )

    return define
