"""Drives Codex through its app server.

Its hook `PreModelRequest` is where a request is held, and `PostModelRequest` reports what each has
used. Both reach this process through `codex_hook`.
"""

import os
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from dsh_switchboard import __version__
from dsh_switchboard.core import agents
from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.services.agents.clients import (
    codex_executor,
    codex_hook,
    codex_settings,
    process,
    programs,
)
from dsh_switchboard.services.agents.clients.codex_executor import Executor
from dsh_switchboard.services.agents.clients.codex_usage import Usage
from dsh_switchboard.services.agents.clients.hook_server import HookServer, Reply
from dsh_switchboard.services.agents.clients.inbox import Parcel
from dsh_switchboard.services.agents.clients.meter import MAIN
from dsh_switchboard.services.agents.clients.process import ClientProcess, Exited, Json
from dsh_switchboard.services.agents.clients.turn import (
    COMPLETED,
    WIND_DOWN_SECONDS,
    Conversation,
    ConversationLost,
    Ending,
    Turn,
    crashed,
    hook_refusal,
    unusable,
)
from dsh_switchboard.services.peers import failures

_PLACE = "sandbox"
"""The name under which Codex knows its executor."""
_CODES = {
    "rateLimitExceeded": "RATE_LIMIT",
    "serverOverloaded": "SERVER",
    "internalServerError": "SERVER",
    "flexUnavailable": "SERVER",
    "modelNotFound": "UNKNOWN_MODEL",
}


def _log_in() -> str:
    return _(
        "Log in with `{command}`, or set {variable}.",
        command="codex login",
        variable=codex_settings.KEY_VARIABLE,
    )


async def _ask(client: ClientProcess, method: str, **params: object) -> Json:
    id_ = uuid.uuid4().hex
    reply = await client.ask(id_, {"id": id_, "method": method, "params": params})
    if "error" in reply:
        raise programs.unusable(f"Codex refuses `{method}`: {reply['error'].get('message')}")
    result: Json = reply["result"]
    return result


def _settle(client: ClientProcess, message: Json) -> None:
    if "method" not in message:
        client.settle(message.get("id"), message)


async def _greet(client: ClientProcess, directory: Path) -> Json:
    """Open the connection, and return Codex's settings."""
    about = {"name": "switchboard", "version": __version__}
    await _ask(client, "initialize", clientInfo=about, capabilities={"experimentalApi": True})
    client.send({"method": "initialized"})
    if key := os.environ.get(codex_settings.KEY_VARIABLE):
        await _ask(client, "account/login/start", type="apiKey", apiKey=key.strip())
    config: Json = (await _ask(client, "config/read", cwd=str(directory)))["config"]
    return config


async def find_model(program: Path, model: str | None, directory: Path) -> str:
    """Return the id of a model, or of the default one, and refuse if Codex cannot be used."""
    argv = codex_settings.command_line(program, directory)
    async with process.running(
        argv, directory, codex_settings.environment(), process.new_mark()
    ) as client:
        client.listen(lambda message: _settle(client, message))
        config = await _greet(client, directory)
        login = await _ask(client, "account/read")
        if login["requiresOpenaiAuth"] and not login.get("account"):
            raise programs.unusable(
                _("{title} is not logged in. {advice}", title="Codex", advice=_log_in())
            )
        if chosen := model or config.get("model"):
            return str(chosen)
        models = (await _ask(client, "model/list"))["data"]
    return str(next((each for each in models if each["isDefault"]), models[0])["id"])


@asynccontextmanager
async def connect(turn: Turn) -> AsyncIterator[Conversation]:
    hooks, sandbox = HookServer(), turn.sandbox
    argv = codex_settings.command_line(turn.program, sandbox.directory)
    shell = programs.write_shell(turn.folder, f"*/{Path(codex_hook.__file__).name}*")
    environment = codex_settings.environment() | {"SHELL": shell}
    async with (
        hooks.listening() as address,
        codex_executor.running(turn.program, sandbox) as executor,
        process.running(
            argv, sandbox.directory, environment | address, turn.mark, sandbox.temp
        ) as client,
    ):
        conversation = _Conversation(client, executor, turn)
        hooks.hear = conversation.hear_hook
        try:
            yield conversation
        finally:
            hooks.hear = None


def _call_in(item: Json) -> tuple[str, object, str] | None:
    """Return the tool, the arguments and the result of an item that is a tool's call."""
    match item:
        case {"type": "commandExecution", "command": command}:
            failure = f"Exit code {item['exitCode']}\n" if item.get("exitCode") else ""
            return "shell", {"command": command}, failure + (item.get("aggregatedOutput") or "")
        case {"type": "fileChange", "changes": changes}:
            return "apply_patch", changes, str(item.get("status"))
        case {"type": "dynamicToolCall", "tool": tool}:
            texts = (each.get("text", "") for each in item.get("contentItems") or ())
            return tool, item.get("arguments"), "\n".join(texts)
        case {"type": "imageView" | "webSearch" | "subAgentActivity" | "collabAgentToolCall"}:
            arguments = {
                key: value
                for key, value in item.items()
                if key in ("path", "query", "kind", "agentPath", "tool")
            }
            return item["type"], arguments, ""
    return None


class _Conversation:
    def __init__(self, client: ClientProcess, executor: Executor, turn: Turn) -> None:
        self._client = client
        self._executor = executor
        self._places = [{"environmentId": _PLACE, "cwd": str(turn.sandbox.directory)}]
        self._turn = turn
        self._id: str | None = None
        self._open_turns: dict[str, str] = {}
        """The id of each open turn, by its thread: the agent's own, and its subagents'."""
        self._ending: Ending | None = None
        """How the agent's own turn has ended. Its subagents are waited for."""
        self._resets_at: int | None = None
        self._usage = Usage(turn.meter)
        self._calls: list[tuple[str, object, str]] | None = None
        """The calls of the agent's present step, or None until that step has been answered."""
        client.listen(self._hear)

    async def begin(self, prompt: Parcel) -> None:
        client, turn = self._client, self._turn
        directory = turn.sandbox.directory
        config = await _greet(client, directory)
        (listed,) = (await _ask(client, "hooks/list", cwds=[str(directory)]))["data"]
        if sum(it["source"] == "sessionFlags" for it in listed["hooks"]) < len(
            codex_settings.HOOKS
        ):
            raise programs.unusable(
                "Codex's managed settings keep Switchboard from holding its requests. Ask whoever "
                "manages them, or choose another agent."
            )
        access = {
            "execServerUrl": await self._executor.address(),
            "authBearerToken": self._executor.token,
        }
        client.start_soon(self._follow_executor)
        await _ask(client, "environment/add", environmentId=_PLACE, **access)
        thread = await self._open_thread(codex_settings.for_thread(turn, config, listed["hooks"]))
        self._id = str(thread["thread"]["id"])
        self._usage.is_fast = thread.get("serviceTier") in ("priority", "fast")
        turn.note_conversation(self._id)
        external = {"type": "externalSandbox", "networkAccess": "enabled"}
        await self._give("turn/start", prompt, environments=self._places, sandboxPolicy=external)

    async def _follow_executor(self) -> None:
        await self._executor.exited()
        self._turn.end(crashed("codex", "The process that runs its commands was ended."))

    async def _open_thread(self, settings: Json) -> Json:
        if earlier := self._turn.record.conversation:
            place = str(self._turn.sandbox.directory)
            try:
                return await _ask(
                    self._client,
                    "thread/resume",
                    threadId=earlier,
                    excludeTurns=True,
                    cwd=place,
                    **settings,
                )
            except Refusal:
                raise ConversationLost from None
        tools = [
            {
                "type": "function",
                "name": it.name,
                "description": it.description,
                "inputSchema": it.schema,
            }
            for it in self._turn.tools
        ]
        # A `cwd` is left out, since Codex would save that folder as trusted.
        return await _ask(
            self._client, "thread/start", environments=self._places, dynamicTools=tools, **settings
        )

    async def _give(self, method: str, parcel: Parcel, **more: object) -> None:
        text = [{"type": "text", "text": parcel.text}]
        await _ask(
            self._client,
            method,
            threadId=self._id,
            clientUserMessageId=parcel.id,
            input=text,
            **more,
        )

    async def wait(self) -> None:
        await self._client.wait_for(self._turn.ended)

    def offer_mail(self) -> None:
        turn, turn_id = self._turn, self._open_turns.get(self._id or "")
        if (
            turn_id
            and not (turn.tools_running or turn.ended.done())
            and (parcel := turn.take_mail())
        ):
            self._client.start_soon(self._steer, parcel, turn_id)

    async def _steer(self, parcel: Parcel, turn_id: str) -> None:
        with suppress(Refusal):  # The turn has just ended, and the mail goes into the next.
            await self._give("turn/steer", parcel, expectedTurnId=turn_id)

    async def wind_down(self) -> None:
        async with anyio.create_task_group() as tasks:
            for thread_id, turn_id in self._open_turns.items():
                tasks.start_soon(self._interrupt, thread_id, turn_id)
        with anyio.move_on_after(0.15):  # A request may have ended just before.
            for thread in self._turn.meter.threads_in_flight:
                await self._usage.wait_for_report(thread)

    async def _interrupt(self, thread_id: str, turn_id: str) -> None:
        if (thread := self._thread(thread_id)) in self._usage.reporting:
            await self._usage.wait_for_report(thread)
        with anyio.move_on_after(WIND_DOWN_SECONDS), suppress(Refusal, Exited):
            await _ask(self._client, "turn/interrupt", threadId=thread_id, turnId=turn_id)

    def _thread(self, thread_id: object) -> str:
        return MAIN if thread_id == self._id else str(thread_id)

    def hear_hook(self, event: Json, reply: Reply) -> None:
        thread = self._thread(event.get("thread_id"))
        match event["hook_event_name"]:
            case "PreModelRequest":
                self._client.start_soon(
                    self._before_request, thread, f"codex/{event['model']}", reply
                )
            case "PreToolUse":
                self._client.start_soon(self._before_patch, event, reply)
            case _:
                request = self._usage.count_report(thread, event)
                if thread == MAIN and request and request.purpose == "step":
                    self._calls = self._calls or []
                reply({})

    async def _before_patch(self, event: Json, reply: Reply) -> None:
        names = agents.files_in_patch(str(event["tool_input"].get("command")))
        why = await self._turn.why_owned([str(Path(event["cwd"], each)) for each in names])
        reply(hook_refusal(why))

    async def _before_request(self, thread: str, route: str, reply: Reply) -> None:
        await self._usage.wait_for_report(thread)
        if thread == MAIN and self._calls is not None:
            self._turn.note_step(self._calls)
            self._calls = None
        await self._turn.before_request(thread, route)
        # Codex has saved its input by now, and tells of its answer only after a command has begun.
        self._turn.inbox.confirm(with_batches=False)
        self._turn.meter.begin(thread, route)
        reply({})

    def _hear(self, message: Json) -> None:
        _settle(self._client, message)
        params = message.get("params") or {}
        match message.get("method"):
            case str(method) if "id" in message:
                self._client.start_soon(self._answer, message["id"], method, params)
            case "turn/started":
                self._open_turns[params["threadId"]] = params["turn"]["id"]
                self.offer_mail()
            case "turn/completed":
                self._hear_of_ending(params["threadId"], params["turn"])
            case "item/started" | "item/completed" as method:
                self._hear_item(
                    self._thread(params["threadId"]), params["item"], method == "item/completed"
                )
            case "hook/started" if params["run"]["eventName"] == "postModelRequest":
                self._usage.reporting.add(self._thread(params["threadId"]))
            case "hook/completed" if params["run"]["eventName"] == "postModelRequest":
                self._usage.reporting.discard(self._thread(params["threadId"]))
            case "account/rateLimits/updated":
                windows = filter(None, map(params["rateLimits"].get, ("primary", "secondary")))
                used_up = [
                    it["resetsAt"]
                    for it in windows
                    if it["usedPercent"] >= 100 and it.get("resetsAt")
                ]
                self._resets_at = int(max(used_up) * SECOND_MS) if used_up else self._resets_at

    def _hear_item(self, thread: str, item: Json, is_complete: bool) -> None:
        turn = self._turn
        if item["type"] == "userMessage":
            turn.inbox.note_arrival(item.get("clientId"))
            return
        call = _call_in(item)
        if thread == MAIN and not is_complete and (call or item["type"] == "agentMessage"):
            turn.note_answer()
        if item["type"] == "agentMessage" and is_complete:
            turn.note_words(thread, item["text"])
        elif call and not is_complete:
            turn.note_call(*call[:2])
        elif call:
            turn.note_result(thread, call[2])
            if thread == MAIN:
                self._calls = [*(self._calls or ()), call]

    def _hear_of_ending(self, thread_id: str, ended: Json) -> None:
        self._open_turns.pop(thread_id, None)
        if thread_id == self._id:
            self._ending = (
                COMPLETED
                if ended["status"] == "completed"
                else self._failure(ended.get("error") or {})
            )
        if self._ending and (self._ending != COMPLETED or not self._open_turns):
            self._client.start_soon(self._end, self._ending)

    async def _end(self, ending: Ending) -> None:
        for thread in self._turn.meter.threads_in_flight if ending == COMPLETED else [MAIN]:
            await self._usage.wait_for_report(thread)
        self._turn.end(ending)

    def _failure(self, error: Json) -> Ending:
        text, kind = (
            str(error.get("message") or "Codex has broken off its turn."),
            error.get("codexErrorInfo"),
        )
        if kind == "usageLimitExceeded" and text.startswith("Quota exceeded"):
            return Ending("error", text, "QUOTA")  # A key's account is empty, and never resets.
        if kind == "usageLimitExceeded":
            return Ending("error", text, "USAGE_LIMIT", self._resets_at)
        status = None
        if isinstance(kind, dict):  # Such a kind has details, as in {"httpConnectionFailed": {…}}.
            status = next((each.get("httpStatusCode") for each in kind.values() if each), None)
        code = _CODES.get(str(kind)) or failures.code_of(
            None, f"status: {status}" if status else text
        )
        if kind == "unauthorized" or code == "HTTP_401":
            return unusable(f"Codex's login or key is rejected: {text}\n{_log_in()}")
        return Ending("error", text, code)

    async def _answer(self, id_: object, method: str, params: Json) -> None:
        reply: Json = {"error": {"code": -32601, "message": "Nobody is there to answer."}}
        if method == "item/tool/call":
            receipt = await self._turn.call_tool(params["tool"], params.get("arguments") or {})
            reply = {
                "result": {
                    "success": True,
                    "contentItems": [{"type": "inputText", "text": receipt}],
                }
            }
        elif method in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            reply = {"result": {"decision": "decline"}}
        self._client.send({"id": id_, **reply})
        self.offer_mail()
