"""Runs tool calls, and turns each result or failure into the JSON text that the caller gets.

That text is called a receipt. No other module turns an exception into one.
"""

import logging
from collections.abc import Iterable
from typing import Any, Generic

from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from dsh_switchboard.core import effects
from dsh_switchboard.core.arguments import parse_arguments
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal, SwitchboardError
from dsh_switchboard.core.receipts import fitted
from dsh_switchboard.core.tools import CallT, Role, Tool

logger = logging.getLogger(__name__)


class Dispatcher(Generic[CallT]):
    """The enabled tools, and the one way to call them. `CallT` is the context given to a tool."""

    def __init__(self, tools: Iterable[Tool[CallT, Any, Any]]) -> None:
        self.tools = {tool.name: tool for tool in tools}

    def offered_to(self, role: Role) -> list[Tool[CallT, Any, Any]]:
        return [tool for tool in self.tools.values() if role in tool.roles]

    def is_chatter(self, name: str, raw_arguments: object) -> bool:
        """Return whether a call only talks or waits. Any other call counts as work.

        The loop breaker delays the mail of sessions that answer each other with no work between.
        The arguments matter only in the subclass for `tools.profile = "lean"`, where the model is
        offered a few tools, and one of them calls the rest by name.
        """
        return name in self.tools and self.tools[name].chatter

    def work_behind(self, name: str) -> list[str]:
        """Return the tools that count as work, among those that the tool `name` can call by name.

        Only the subclass for `tools.profile = "lean"` has a tool that calls others.
        """
        return []

    async def dispatch(self, name: str, call: CallT, role: Role, raw_arguments: object) -> str:
        """Call a tool, and return its receipt as JSON text whatever happens."""
        try:
            tool = self.find(name, role)
            with effects.tracked():
                receipt = await tool.run(call, _arguments(tool, raw_arguments))
            return fitted({"ok": True} | receipt.model_dump(mode="json"))
        except SwitchboardError as error:
            logger.info("tool=%s refused=%s", name, error.reason)
            return fitted(failure(error))
        except Exception as error:
            logger.exception("tool=%s failed", name)
            message = (
                f"Switchboard failed with {type(error).__name__}, and the outcome is unknown. "
                "Check before you repeat the call. switchboard.log has the details."
            )
            return fitted(failure(OutcomeUnknown("internal-error", message)))

    def find(self, name: str, role: Role) -> Tool[CallT, Any, Any]:
        """Return the tool of that name, or refuse if it is unknown or this role may not call it."""
        tool = self.tools.get(name)
        if tool is None:
            raise Refusal("unknown-tool", f"No tool {name!r} is enabled.")
        if role not in tool.roles and role != "person":
            raise Refusal("restricted", f"A {role} cannot call {name}. Ask a top-level session.")
        return tool


def failure(error: SwitchboardError) -> dict[str, Any]:
    """Return the failure receipt for an error.

    A tool that acts on several items also uses this for each item that failed.
    """
    details = {to_camel(key): to_jsonable_python(value) for key, value in error.details.items()}
    if isinstance(error, OutcomeUnknown):
        details["outcomeUnknown"] = True
    return {"ok": False, "reason": error.reason, "error": error.message} | details


def _arguments(tool: Tool[Any, Any, Any], raw: object) -> Any:
    """Parse a tool's arguments. If they are wrong, add `argument_failure` to the refusal."""
    try:
        return parse_arguments(tool.arguments, raw)
    except Refusal as refusal:
        refusal.details.update(tool.argument_failure)
        raise
