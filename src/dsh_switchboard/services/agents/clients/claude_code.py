"""Drives Claude Code through its streaming mode.

Callbacks for its hooks come just before each request, and it waits for their answers. That is where
a request is held, and where mail joins the turn. Only when it repeats or continues a request is
there no callback, so a hold must then end the client.
"""

import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.language import _
from dsh_switchboard.services.agents.clients import claude_settings, claude_tools, process, programs
from dsh_switchboard.services.agents.clients.claude_settings import SERVER, TOOL_PREFIX
from dsh_switchboard.services.agents.clients.claude_usage import Usage, plain
from dsh_switchboard.services.agents.clients.inbox import Parcel
from dsh_switchboard.services.agents.clients.meter import MAIN
from dsh_switchboard.services.agents.clients.process import ClientProcess, Exited, Json
from dsh_switchboard.services.agents.clients.turn import (
    COMPLETED,
    HOOK_SECONDS,
    WIND_DOWN_SECONDS,
    Conversation,
    ConversationLost,
    Ending,
    Turn,
    hook_refusal,
    unusable,
)
from dsh_switchboard.services.peers import failures

_BEFORE_A_REQUEST = (
    "UserPromptSubmit",
    "PostToolBatch",
    "SubagentStart",
    "PreCompact",
    "PostCompact",
)
# It would try for minutes, unseen. Switchboard tries a failed turn again, and tells the person.
_FEW_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "3"}
_LOST = "No conversation found"


async def _ask(client: ClientProcess, subtype: str, **fields: object) -> Json:
    id_ = uuid.uuid4().hex
    request = {
        "type": "control_request",
        "request_id": id_,
        "request": {"subtype": subtype, **fields},
    }
    reply = await client.ask(id_, request)
    if reply["subtype"] != "success":
        raise programs.unusable(f"Claude Code refuses `{subtype}`: {reply.get('error')}")
    return reply.get("response") or {}


def _log_in() -> str:
    return _(
        "Log in with `{command}`, or set {variable}.",
        command="claude auth login",
        variable="ANTHROPIC_API_KEY",
    )


def _settle(client: ClientProcess, message: Json) -> None:
    if message["type"] == "control_response":
        client.settle(message["response"]["request_id"], message["response"])


async def find_model(program: Path, model: str | None, directory: Path) -> str:
    """Return the id of a model, or of the default one, and refuse if nobody is logged in."""
    argv = [str(program), *claude_settings.HEADLESS, "--no-session-persistence"]
    argv += [f"--model={model}"] if model else []
    async with process.running(
        argv, directory, programs.environment(), process.new_mark()
    ) as client:
        client.listen(lambda message: _settle(client, message))
        account = (await _ask(client, "initialize")).get("account") or {}
        applied = (await _ask(client, "get_settings"))["applied"]
    has_login = any(
        account.get(key, "none") != "none"
        for key in ("tokenSource", "apiKeySource", "subscriptionType", "email")
    )
    if account.get("apiProvider") == "firstParty" and not has_login:
        raise programs.unusable(
            _("{title} is not logged in. {advice}", title="Claude Code", advice=_log_in())
        )
    return plain(applied["model"])


@asynccontextmanager
async def connect(turn: Turn) -> AsyncIterator[Conversation]:
    id_ = turn.record.conversation or str(uuid.uuid4())
    argv, variables = claude_settings.prepare(turn, id_)
    sandbox, environment = turn.sandbox, _FEW_RETRIES | programs.environment() | variables
    async with process.running(
        argv, sandbox.directory, environment, turn.mark, sandbox.temp
    ) as client:
        yield _Conversation(client, turn, id_, variables[claude_settings.SHELL_PREFIX])


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(str(each.get("text", "")) for each in content)
    return str(content or "")


class _Conversation:
    def __init__(self, client: ClientProcess, turn: Turn, id_: str, shell: str) -> None:
        self._client = client
        self._turn = turn
        self._id = id_
        self._shell = shell
        self._usage = Usage(turn.meter, turn.record.agent.rights.route.model)
        self._ending: Ending | None = None
        """How the last reply has ended. The turn goes on for as long as a subagent works."""
        self._error_kind: str | None = None
        self._limit: Json | None = None
        """What the provider has said of a usage limit that is reached."""
        self._answered: set[str] = set()
        """The subagents whose requests in flight have begun to be answered."""
        self._let_through: set[str] = set()
        """The threads that have passed the gate, and whose request has not been seen yet."""
        self._last_replies: dict[str, str] = {}
        """The id of each subagent's last reply."""
        self._retry_at = 0.0
        """When the agent's failed request is sent again, on the monotonic clock."""
        self._is_busy = False
        """True from the prompt until the turn ends or is interrupted. Requests count meanwhile."""
        self._is_lost = False
        self._at_rest = anyio.Event()
        client.listen(self._hear)

    async def begin(self, prompt: Parcel) -> None:
        callback = {"hookCallbackIds": ["gate"], "timeout": HOOK_SECONDS}
        hooks = {name: [callback] for name in (*_BEFORE_A_REQUEST, "SubagentStop")}
        hooks["PreToolUse"] = [callback | {"matcher": "Agent"}]
        try:
            ready = await _ask(self._client, "initialize", hooks=hooks, sdkMcpServers=[SERVER])
            settings = (await _ask(self._client, "get_settings"))["effective"]
            if self._turn.record.conversation:
                self._usage.start_from(await self._totals())
        except Exited as exit_:
            if self._is_lost or _LOST in str(exit_):
                raise ConversationLost from None
            raise
        shell = (settings.get("env") or {}).get(claude_settings.SHELL_PREFIX)
        if shell != self._shell or not ready.get("hooks_applied"):
            raise programs.unusable(
                "Claude Code's managed settings keep Switchboard from confining it, or holding "
                "its requests. Ask whoever manages them, or choose another agent."
            )
        self._turn.note_conversation(self._id)
        self._is_busy = True
        self._send(prompt)

    async def wait(self) -> None:
        await self._client.wait_for(self._turn.ended)

    def offer_mail(self) -> None:
        """Do nothing. Mail is sent at the next callback, so that it cannot start a turn."""

    async def wind_down(self) -> None:
        if not self._is_busy:
            return
        with anyio.move_on_after(0.15):
            await self._count_the_rest()
        self._is_busy = False
        self._usage.end_unfinished(may_be_billed=time.monotonic() >= self._retry_at)
        with anyio.move_on_after(WIND_DOWN_SECONDS):
            await _ask(self._client, "interrupt", cancel_queued=True)
            with anyio.move_on_after(0.15):
                await self._at_rest.wait()

    def _send(self, parcel: Parcel) -> None:
        message = {"role": "user", "content": parcel.text}
        self._client.send(
            {"type": "user", "uuid": parcel.id, "message": message, "client_composed": True}
        )

    async def _totals(self) -> Json:
        usage = await _ask(self._client, "get_usage", skip_behaviors=True)
        totals: Json = usage["session"]["model_usage"]
        return totals

    async def _count_the_rest(self, ended: str | None = None, purpose: str = "step") -> None:
        """Charge what only the totals show. `ended` is a thread whose request is over."""
        answered = set(self._answered)
        requests = self._usage.rest_of(await self._totals(), purpose)
        if ended is None and requests and len(answered) == 1:
            ended = answered.pop()
        self._answered.discard(ended or "")
        self._turn.meter.finish(ended, *requests)

    def _note_request(self, thread: str) -> None:
        if thread not in self._let_through:
            self._client.start_soon(self._turn.end_if_held, self._usage.route)
        self._let_through.discard(thread)

    def _hear(self, message: Json) -> None:
        turn = self._turn
        _settle(self._client, message)
        match message:
            case {"type": "control_request", "request_id": id_, "request": request}:
                self._client.start_soon(self._answer, id_, request)
            case {"type": "stream_event", "event": event} if not message.get("parent_tool_use_id"):
                if event["type"] == "message_start":
                    turn.note_answer()
                if self._is_busy:
                    self._usage.follow(event)
            case {"type": "user", "isReplay": True}:
                turn.inbox.note_arrival(message.get("uuid"))
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                self._hear_blocks(message, blocks)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                is_reached = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
                self._limit = limit if is_reached else None
            case {"type": "system"}:
                self._hear_of_state(message)
            case {"type": "result", "origin": {"kind": "task-notification"}, "num_turns": 0}:
                # A resumed client notes which subagents were stopped, in a turn that makes no
                # request. It then goes idle for a moment, although our prompt is still to be read.
                pass
            case {"type": "result"}:
                self._hear_result(message)

    def _hear_blocks(self, message: Json, blocks: list[Json]) -> None:
        turn, thread = self._turn, message.get("agent_id") or MAIN
        if message.get("error"):  # Claude Code has written this itself, about a failed request.
            self._error_kind = message["error"]
            if thread != MAIN:
                turn.meter.finish(thread)
            return
        if message["type"] == "assistant" and thread == MAIN:
            turn.note_answer()
        elif message["type"] == "assistant":
            self._client.start_soon(self._hear_subagent, thread, message["message"]["id"])
        for block in blocks:
            match block:
                case {"type": "text", "text": text} if message["type"] == "assistant":
                    turn.note_words(thread, text)
                case {"type": "tool_use", "name": name}:
                    turn.note_call(name.removeprefix(TOOL_PREFIX), block.get("input"))
                case {"type": "tool_result"}:
                    turn.note_result(thread, _text_of(block.get("content")))

    async def _hear_subagent(self, thread: str, reply_id: str) -> None:
        """Follow a part of a subagent's reply, which is all that shows of its requests."""
        if self._last_replies.get(thread) != reply_id:
            self._last_replies[thread] = reply_id
            self._note_request(thread)
        if thread in self._turn.meter.threads_in_flight:
            self._answered.add(thread)
        await self._count_the_rest()

    def _hear_of_state(self, message: Json) -> None:
        turn = self._turn
        match message:
            case {"subtype": "status", "status": "requesting"} if self._is_busy:
                turn.meter.begin(MAIN, self._usage.route)
                self._note_request(MAIN)
            case {"subtype": "api_retry", "retry_delay_ms": delay} if self._is_busy:
                self._usage.end_unfinished(may_be_billed=False)
                self._retry_at = time.monotonic() + delay / SECOND_MS
                turn.meter.begin(MAIN, self._usage.route)
                self._note_request(MAIN)
            case {"subtype": "session_state_changed", "state": "idle"} if self._ending:
                self._is_busy = False
                self._at_rest.set()
                turn.end(self._ending)

    def _hear_result(self, result: Json) -> None:
        turn = self._turn
        text = str(result.get("result") or " ".join(map(str, result.get("errors") or ())))
        self._is_lost = _LOST in text
        if self._is_busy:
            self._usage.end_unfinished(may_be_billed=failures.broke_off(text))
            turn.meter.finish(None, *self._usage.rest_of(result.get("modelUsage") or {}))
        status = result.get("api_error_status")
        if not result.get("is_error"):
            self._ending = COMPLETED
        elif self._limit is not None:
            resets_at = self._limit.get("resetsAt")
            self._ending = Ending(
                "error", text, "USAGE_LIMIT", resets_at and int(resets_at * SECOND_MS)
            )
        elif self._error_kind == "authentication_failed" or status == 401:
            self._ending = unusable(f"Claude Code's login or key is rejected: {text}\n{_log_in()}")
        else:
            code = failures.code_of(self._error_kind, f"API Error: {status}" if status else text)
            self._ending = Ending("error", text, code)

    async def _answer(self, id_: str, request: Json) -> None:
        answer: Json = {}
        match request:
            case {"subtype": "hook_callback", "input": event}:
                answer = await self._answer_hook(event)
            case {"subtype": "can_use_tool", "tool_name": tool, "input": arguments}:
                why = claude_settings.why_refused(self._turn.sandbox, self._id, tool, arguments)
                if why is None and tool in claude_settings.EDITING_TOOLS:
                    why = await self._turn.why_owned([arguments["file_path"]])
                answer = {"behavior": "deny", "message": why}
                if why is None:
                    answer = {"behavior": "allow", "updatedInput": arguments}
            case {"subtype": "mcp_message", "message": call}:
                result = await claude_tools.answer(self._turn, call)
                answer = {"mcp_response": {"jsonrpc": "2.0", "id": call.get("id", 0), **result}}
        reply = {"subtype": "success", "request_id": id_, "response": answer}
        self._client.send({"type": "control_response", "response": reply})

    async def _answer_hook(self, event: Json) -> Json:
        turn, name = self._turn, event["hook_event_name"]
        thread = event.get("agent_id") or MAIN
        if name == "PreToolUse":
            why = claude_settings.why_refused(turn.sandbox, self._id, "Agent", event["tool_input"])
            return hook_refusal(why)
        if name == "PostCompact":
            await self._count_the_rest(thread, purpose="compaction")
        elif thread in turn.meter.threads_in_flight:  # Its reply was not streamed to us.
            await self._count_the_rest(thread)
        if name == "SubagentStop":
            return {}
        if name == "PostToolBatch" and thread == MAIN:
            turn.note_step([_without_description(each) for each in event["tool_calls"]])
        await turn.before_request(
            thread,
            f"claude-code/{plain(event['model'])}" if event.get("model") else self._usage.route,
        )
        self._let_through.add(thread)
        # The stream announces the agent's other requests.
        if thread != MAIN or name == "PreCompact":
            turn.meter.begin(thread, self._usage.route)
        elif name == "PostToolBatch" and (parcel := turn.take_mail()):
            self._send(parcel)
        return {}


def _without_description(call: Json) -> tuple[str, object, str]:
    """Return a call's tool, arguments and result. A model words its description anew each time."""
    given = call.get("tool_input")
    arguments = {**given, "description": None} if isinstance(given, dict) else given
    return call["tool_name"], arguments, str(call.get("tool_response"))
