"""The lean profile: the tools of daily use, and one through which the others are reached."""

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
    """The arguments of a tool whose full receipt, as the replaced suites define it, is long."""

    brief: bool | None = Field(None, description="Set it, for a short receipt.")

    def is_brief(self, call: Call) -> bool:
        return call.settings.tools.profile == "lean" if self.brief is None else self.brief


class Other(Arguments):
    name: Name | None = Field(None, description="Omit it to list them.")
    arguments: str | None = Field(None, description="JSON. Omit it to see what the tool takes.")

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return json.dumps(value) if isinstance(value, dict) else value


class Catalogue(Receipt):
    tools: list[dict[str, Any]]


class LeanDispatcher(Dispatcher[Call]):
    def __init__(self, tools: Iterable[Tool[Call, Any, Any]]) -> None:
        super().__init__(tools)

        # Talk, unless it names a tool that is work. So no spelling gets round the loop breaker.
        @tool(EVERYONE, chatter=True)
        async def switchboard_tool(call: Call, args: Other) -> Catalogue:
            """Use any Switchboard tool that you are told of and do not have."""
            return self._catalogue(call.role, args.name)

        self.gateway = switchboard_tool
        self.tools[self.gateway.name] = self.gateway

    def offered_to(self, role: Role) -> list[Tool[Call, Any, Any]]:
        offered = (*DAILY, self.gateway.name)
        return [each for each in super().offered_to(role) if each.name in offered]

    def _catalogue(self, role: Role, name: str | None) -> Catalogue:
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
        if name == self.gateway.name:
            with suppress(Refusal):  # The gateway itself then says what is wrong.
                args = parse_arguments(Other, raw_arguments)
                if args.name and args.arguments is not None:
                    return fold(args.name), args.arguments
        return name, raw_arguments

    def is_chatter(self, name: str, raw_arguments: object) -> bool:
        inner, _ = self._unwrapped(name, raw_arguments)
        return super().is_chatter(name, raw_arguments) and inner not in self.work_behind(name)

    def work_behind(self, name: str) -> list[str]:
        if name != self.gateway.name:
            return []
        return [each.name for each in self.tools.values() if not each.chatter]

    async def dispatch(self, name: str, call: Call, role: Role, raw_arguments: object) -> str:
        name, raw_arguments = self._unwrapped(name, raw_arguments)
        return await super().dispatch(name, replace(call, tool=name), role, raw_arguments)
