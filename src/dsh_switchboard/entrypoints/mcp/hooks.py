"""What each of a client's hooks is told to do."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dsh_switchboard.core import clock
from dsh_switchboard.features.domains import guarding
from dsh_switchboard.host.edits import ShellRun
from dsh_switchboard.services.owned_files import rules
from dsh_switchboard.services.peers.window import Window, is_notice
from dsh_switchboard.store import Transaction

Json = dict[str, Any]

_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_PATCHED = re.compile(
    r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$", re.MULTILINE
)
_OUR_TOOL = re.compile(r"mcp__(?:plugin_switchboard_)?switchboard__(\w+)")


def our_tool(event: Json) -> str | None:
    found = _OUR_TOOL.fullmatch(str(event.get("tool_name")))
    return found[1] if found else None


def _output(event: Json, **fields: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **fields}}


def _context(event: Json, text: str | None) -> Json | None:
    return _output(event, additionalContext=text) if text else None


def _denial(event: Json, reason: str) -> Json:
    return _output(event, permissionDecision="deny", permissionDecisionReason=reason)


def _edited(event: Json) -> Iterator[str]:
    given, tool = event.get("tool_input"), event.get("tool_name")
    given = given if isinstance(given, dict) else {}
    names = [given.get("file_path") or given.get("notebook_path")] if tool in _EDITORS else []
    # Codex also takes a patch from its shell.
    if tool == "apply_patch" or "apply_patch" in str(given.get("command")):
        names += _PATCHED.findall(str(given.get("command")))
    return (str(Path(event.get("cwd") or "", name)) for name in names if isinstance(name, str))


def _trespass(tx: Transaction, window: Window, paths: list[str]) -> str | None:
    in_force = rules.for_machine(tx, window.hub.settings)
    for _, name, claim in filter(None, (rules.locate(in_force, each) for each in paths)):
        if claim and claim.owner != window.id:
            return f"Not changed: {name} {claim.refusal}"
    return None


class Hooks:
    def __init__(self, in_background: Callable[..., object]) -> None:
        self._in_background = in_background
        self._shells: dict[object, int] = {}
        """When each command that is running began, by the id of its call."""

    async def answer(self, window: Window, event: Json) -> Json | None:
        match event.get("hook_event_name"):
            case "UserPromptSubmit":
                return await self._prompted(window, event)
            case "PreToolUse":
                return await self._before_tool(window, event)
            case "PostToolUse":
                if began := self._shells.pop(event.get("tool_use_id"), None):
                    self._in_background(partial(self._after_shell, window, event, began))
                return _context(event, await window.mail_to_mention(again=False))
            case "Stop":
                return await self._stopped(window, event)
            case "StopFailure":
                window.end_turn("error", error=str(event.get("last_assistant_message")))
        return None

    async def _prompted(self, window: Window, event: Json) -> Json | None:
        held, is_wake = (
            await window.hub.store.read(window.held),
            is_notice(str(event.get("prompt"))),
        )
        if held and (held.is_about_money or is_wake):
            window.forget_wake()
            return {"decision": "block", "reason": held.reason}
        window.begin_turn(by_person=not is_wake)
        if held:
            return _context(event, f"{held.reason} You can answer, but every tool is refused.")
        notice = await window.mail_to_mention(again=True)
        return _context(event, None if is_wake else notice)

    async def _before_tool(self, window: Window, event: Json) -> Json | None:
        store = window.hub.store
        if window.began_at is None and not event.get("agent_id"):
            window.begin_turn()
        if held := await store.read(window.held):
            window.refuse(held)
            denial = _denial(event, f"{held.reason} End your turn. You are told when to go on.")
            if window.client != "claude-code":
                return denial
            window.end_turn("aborted")
            return denial | {"continue": False, "stopReason": held.reason}
        if not window.peer.dispatcher.is_chatter(our_tool(event) or "", event.get("tool_input")):
            window.note_work()
        if (paths := list(_edited(event))) and (why := await store.read(_trespass, window, paths)):
            return _denial(event, why)
        if event.get("tool_name") == "Bash":
            self._shells[event.get("tool_use_id")] = clock.now_ms()
        return None

    async def _after_shell(self, window: Window, event: Json, began: int) -> None:
        in_force = await window.hub.store.read(rules.for_machine, window.hub.settings)
        if found := rules.locate(in_force, str(event.get("cwd"))):
            command = str(event["tool_input"].get("command"))
            run = ShellRun(lineage=[window.id], root=found[0], command=command, began_at=began)
            await guarding.after_shell(window.hub, run)

    async def _stopped(self, window: Window, event: Json) -> Json | None:
        """A headless client exits next, so its tokens are counted and its mail is named now."""
        async with window.deciding:
            window.end_turn("completed", event.get("last_assistant_message"))
            await window.read_transcripts()
            await window.hub.events.caught_up()
            if notice := await window.mail_to_wake_for():
                window.begin_turn()
                return {"decision": "block", "reason": notice}
        return None
