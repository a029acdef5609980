"""Decides, in the server, the answer to each event that a client's hook passes on.

This is where a peer is told of its mail, stopped by a hold and kept from editing the files of
another session's domain. Its tokens are counted by reading the transcripts that its client writes.
"""

from collections.abc import Callable
from functools import partial

from dsh_switchboard.core import clock
from dsh_switchboard.entrypoints.mcp import events
from dsh_switchboard.entrypoints.mcp.events import Json
from dsh_switchboard.features.domains import owned_files
from dsh_switchboard.host.edits import ShellRun
from dsh_switchboard.services.domains import edit_rules
from dsh_switchboard.services.peers import failures, prompts, transcripts
from dsh_switchboard.services.peers.trespass import trespass
from dsh_switchboard.services.peers.window import Window


class Hooks:
    """The handlers of hook events, shared by all the windows of one server."""

    def __init__(self, in_background: Callable[..., object]) -> None:
        self._in_background = in_background
        self._shell_began_at: dict[object, int] = {}
        """The time at which each running shell command began, by the id of its tool call."""
        self._scheduled_prompts: set[str] = set()
        """The prompts that Claude Code has scheduled for itself."""

    async def answer(self, window: Window, event: Json) -> Json | None:
        """Return what the hook should print for an event, or None to let the client go on."""
        is_from_subagent = bool(event.get("agent_id"))
        match event.get("hook_event_name"):
            case "UserPromptSubmit":
                return await self._prompted(window, event)
            case "PreToolUse":
                self._in_background(window.read_transcripts)
                return await self._before_tool(window, event)
            case "PostToolUse" | "PostToolUseFailure":
                if began := self._shell_began_at.pop(event.get("tool_use_id"), None):
                    self._in_background(partial(self._after_shell, window, event, began))
                return events.context(event, await window.mail_to_mention(again=False))
            case "PreModelRequest":  # Only Codex has this event and the next.
                return None if window.may_request(await window.held()) else events.WAIT
            case "PostModelRequest":
                window.note_request(event.get("transcript_path"), transcripts.of_codex_hook(event))
                self._in_background(window.read_transcripts)
            case "Stop":
                timers = event.get("session_crons") or ()
                self._scheduled_prompts = {str(timer.get("prompt")) for timer in timers}
                return await self._stopped(window, event)
            case "StopFailure" if not is_from_subagent:
                error = str(event.get("last_assistant_message"))
                code = failures.code_of(event.get("error"), error)
                window.end_turn("error", error=error, error_code=code)
        return None

    async def _prompted(self, window: Window, event: Json) -> Json | None:
        """Begin a turn for a prompt, unless a hold blocks it.

        Under a halt the person's own prompt is still answered, without tools. Under a cap or a
        budget no prompt is.
        """
        prompt = str(event.get("prompt"))
        is_wake = prompts.is_notice(prompt)  # We sent this prompt, to announce mail.
        is_for_subagent = "agent_id" in event
        is_automatic = (
            prompts.is_automatic(prompt) or prompt in self._scheduled_prompts or is_for_subagent
        )
        # The client's own prompts continue earlier work, and so keep the last turn's caps.
        if is_wake or not is_automatic:
            await window.set_turn_caps(by_mail=is_wake)
        held = await window.held()
        if held and (held.is_about_money or is_automatic):
            window.forget_wake()
            # Our wake is sent again after the hold. The client's own prompt is not, so its refusal
            # is recorded, and the peer is told to carry on when the hold ends.
            if is_automatic and not is_wake:
                window.refuse()
            return events.held_prompt(event, held.reason, is_answered=False)
        window.begin_turn()
        if not is_automatic:
            window.note_prompt()
        if held:
            return events.held_prompt(event, held.reason, is_answered=True)
        notice = await window.mail_to_mention(again=True)
        # A wake is itself the notice of mail, so it needs no second one.
        return events.context(event, None if is_wake else notice)

    async def _before_tool(self, window: Window, event: Json) -> Json | None:
        """Refuse a tool call if the peer is held, or if the call would edit an owned file."""
        hub = window.hub
        our_tool = events.our_tool(event)
        # A tool call shows that a turn is under way, even if no prompt's hook has said so. That
        # is not so for a subagent's call, which can come between turns.
        if window.began_at is None and not event.get("agent_id"):
            window.begin_turn()
        if held := await window.held():
            window.cut_short()
            return events.held_tool(window.client, event, held.reason)
        if window.peer.dispatcher.is_chatter(our_tool or "", event.get("tool_input")):
            # This call only talks, so the loop breaker may delay its mail. A prompt of the person's
            # resets the breaker, so it must first be known who wrote the last one.
            await window.settle_prompt()
        else:
            window.note_work()
        paths = list(events.edited_paths(event))
        why = await hub.store.read(trespass, hub.settings, [window.id], paths) if paths else None
        if why:
            return events.denial(event, why)
        if event.get("tool_name") == "Bash":
            self._shell_began_at[event.get("tool_use_id")] = clock.now_ms()
        return None

    async def _after_shell(self, window: Window, event: Json, began: int) -> None:
        """Report any file of another session's domain that changed while a shell command ran."""
        rules = await window.hub.store.read(edit_rules.for_machine, window.hub.settings)
        if found := edit_rules.locate(rules, str(event.get("cwd"))):
            checkout, _path, _claim = found
            command = str(event["tool_input"].get("command"))
            run = ShellRun(lineage=[window.id], root=checkout, command=command, began_at=began)
            await owned_files.after_shell(window.hub, run)

    async def _stopped(self, window: Window, event: Json) -> Json | None:
        """End the turn, and start another at once if mail is waiting.

        A headless client exits after this hook, so its tokens are counted and its mail is announced
        here, and not left to the background.
        """
        async with window.deciding:
            window.end_turn("completed", event.get("last_assistant_message"))
            await window.read_transcripts()
            await window.hub.events.caught_up()
            if notice := await window.mail_to_wake_for():
                await window.set_turn_caps(by_mail=True)
                window.begin_turn()
                # Blocking the stop makes the client go on, with the reason as its next prompt.
                return {"decision": "block", "reason": notice}
        return None
