"""Implements `[tools] profile = "lean"`, which saves tokens by offering a model fewer tools.

The model sees only the tools in `DAILY` and one gateway, `switchboard_tool`. Through the gateway it
can list, inspect and call all the others.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from dsh_switchboard.core.arguments import Arguments, Name, parse_arguments
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.tools import EVERYONE, Role, Tool, tool
from dsh_switchboard.services.hub import Call

DAILY = (
    "session_find",
    "session_send",
    "mailbox_check",
    "claim_domain",
    "team_create",
    "team_update_task",
    "team_review_task",
    "team_send_message",
    "team_status",
    "plasmid_search",
)


class Brevity(Arguments):
    """Base arguments for a tool that has both a full receipt and a short one.

    The full receipt has the keys of dsh-forge and dsh-domain-bridge, the plugins that Switchboard
    replaces, and some of those repeat each other. Their users rely on them, so the short receipt
    is the default only in the lean profile.
    """

    brief: bool | None = Field(None, description="Set it, for a short receipt.")

    def is_brief(self, call: Call) -> bool:
        if self.brief is None:
            return call.settings.tools.profile == "lean"
        return self.brief


class GatewayArguments(Arguments):
    name: Name | None = Field(None, description="Omit it to list them.")
    arguments: str | None = Field(None, description="JSON. Omit it to see what the tool takes.")

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        # A model may give the arguments as an object, although the schema asks for JSON text.
        return json.dumps(value) if isinstance(value, dict) else value


class Catalogue(Receipt):
    tools: list[dict[str, Any]]


class LeanDispatcher(Dispatcher[Call]):
    """A dispatcher that offers the daily tools, and routes the gateway's calls to the rest."""

    def __init__(self, tools: Iterable[Tool[Call, Any, Any]]) -> None:
        super().__init__(tools)

        # The loop breaker stops sessions that only exchange messages ("chatter"). A gateway call
        # counts as chatter unless it names a tool that does real work, so that no odd spelling of
        # a mail tool's name can pass for work.
        @tool(EVERYONE, chatter=True)
        async def switchboard_tool(call: Call, args: GatewayArguments) -> Catalogue:
            """Use any Switchboard tool that you are told of and do not have."""
            return self._catalogue(call.role, args.name)

        self.gateway = switchboard_tool
        self.tools[self.gateway.name] = self.gateway

    def offered_to(self, role: Role) -> list[Tool[Call, Any, Any]]:
        offered = (*DAILY, self.gateway.name)
        return [each for each in super().offered_to(role) if each.name in offered]

    def _catalogue(self, role: Role, name: str | None) -> Catalogue:
        """Describe the named tool with its parameters, or with no name list the hidden tools."""
        if name:
            found = self.find(fold(name), role)
            about = {"name": found.name, "description": found.description}
            return Catalogue(tools=[about | {"parameters": found.schema}])
        offered = self.offered_to(role)
        hidden = [each for each in super().offered_to(role) if each not in offered]
        return Catalogue(
            tools=[{"name": each.name, "description": each.description} for each in hidden]
        )

    def _unwrapped(self, name: str, raw_arguments: object) -> tuple[str, object]:
        """Return the tool and arguments that a gateway call names, and any other call as it is."""
        if name == self.gateway.name:
            with suppress(Refusal):  # The gateway then runs, and reports the bad arguments.
                args = parse_arguments(GatewayArguments, raw_arguments)
                if args.name and args.arguments is not None:
                    return fold(args.name), args.arguments
        return name, raw_arguments

    def is_chatter(self, name: str, raw_arguments: object) -> bool:
        """Say whether a call only exchanges messages, looking through the gateway to its tool."""
        inner, _ = self._unwrapped(name, raw_arguments)
        return super().is_chatter(name, raw_arguments) and inner not in self.work_behind(name)

    def work_behind(self, name: str) -> list[str]:
        """For the gateway, list the tools that count as real work when called through it."""
        if name != self.gateway.name:
            return []
        return [each.name for each in self.tools.values() if not each.chatter]

    async def dispatch(self, name: str, call: Call, role: Role, raw_arguments: object) -> str:
        name, raw_arguments = self._unwrapped(name, raw_arguments)
        return await super().dispatch(name, replace(call, tool=name), role, raw_arguments)
