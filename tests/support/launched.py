"""Real Claude Code and Codex as agents that Switchboard starts, on the same scripts as dsh.

`Bridge` turns a client's request into one of dsh's, and the scripted answer into a call of that
client's own tools. So one script, one block and one ledger serve all three kinds of agent.
"""

import json
import os
import re
import threading
import time
from dataclasses import dataclass, field

import pytest

from dsh_switchboard.harness.chat import HttpFailure, Reply, Request, ToolCall
from tests.support.client_model import Answer, ClientModel, texts_in
from tests.support.clients import PROGRAMS, client_environment, codex_config

MODELS = {
    "dsh": "scripted/deepseek-flash",
    "claude-code": "claude-code/claude-opus-5-6",
    "codex": "codex/gpt-6.3-astra",
}
PRICES = json.dumps({route: {"input": 1, "output": 2} for route in MODELS.values()})
KEYS = {"ANTHROPIC_API_KEY": "anthropics-key", "LOCAL_PASS": "codexs-key"}


@dataclass(frozen=True)
class Unfinished(Reply):
    """A reply that stops ahead of its usage, and whose connection is closed once `over` is set."""

    over: threading.Event = field(default_factory=threading.Event)


def _messages(body):
    """The conversation in the chat format. What a client adds by itself has the role `system`."""
    yield {
        "role": "system",
        "content": "\n".join(texts_in(body.get("system") or body.get("instructions"))),
    }
    for item in body.get("messages") or body["input"]:
        kind = item.get("type", "message")
        if item.get("role") == "assistant" or kind.endswith("_call"):
            yield {"role": "assistant", "content": "\n".join(texts_in(item))}
        elif kind.endswith("_output"):
            text = "\n".join(texts_in(item["output"]))
            content = re.sub(r"^Script \w+\nWall time .*\nOutput:\n+", "", text)
            yield {"role": "tool", "content": content, "tool_call_id": item["call_id"]}
        else:
            content = item.get("content") or []
            for block in [{"text": content}] if isinstance(content, str) else content:
                text = "\n".join(texts_in(block)) or block.get("encrypted_content", "")
                if block.get("type") == "tool_result":
                    yield {"role": "tool", "content": text, "tool_call_id": block["tool_use_id"]}
                else:
                    is_mail = re.search(r"^\[[\w-]+ message from ", text, re.MULTILINE)
                    is_added = item.get("role") in ("system", "developer") or text.startswith("<")
                    yield {
                        "role": "system" if is_added and not is_mail else "user",
                        "content": text,
                    }


def _for_claude(call):
    given = call.arguments
    match call.name:
        case "bash":
            return "Bash", {
                key: given[key] for key in ("command", "run_in_background") if key in given
            }
        case "write" | "read":
            return call.name.title(), given
        case "subagent":
            return "Agent", {"description": "Help", "subagent_type": "general-purpose", **given}
    return call.name, given


def _for_codex(call):
    given = call.arguments
    tool, argument = call.name, given
    match call.name:
        case "bash":
            wait = 250 if given.get("run_in_background") else 25_000
            command = json.dumps({"cmd": given["command"], "yield_time_ms": wait})
            return "exec", {"script": f"text((await tools.exec_command({command})).output)"}
        case "write":
            lines = "".join(f"+{each}\n" for each in given["content"].splitlines())
            tool = "apply_patch"
            argument = f"*** Begin Patch\n*** Add File: {given['file_path']}\n{lines}*** End Patch"
        case "read":  # Codex reads text through its shell.
            return _for_codex(ToolCall("bash", command=f"cat '{given['file_path']}'"))
        case "subagent":
            return "spawn_agent", {
                "task_name": call.id,
                "message": given["prompt"],
                "fork_turns": "none",
            }
        case "exec" | "wait_agent":
            return call.name, given
    return "exec", {"script": f"text(await tools.{tool}({json.dumps(argument)}))"}


class Bridge(ClientModel):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def answer(self, request):
        body = request.body
        conversation = (
            body.get("prompt_cache_key") or json.loads(body["metadata"]["user_id"])["session_id"]
        )
        as_chat = {
            "model": body["model"],
            "prompt_cache_key": conversation,
            "messages": list(_messages(body)),
            "tools": [{"function": each} for each in body.get("tools") or () if "name" in each],
            "sent": body,
        }
        provider = "codex" if request.is_codex else "claude-code"
        reply = self.model.answer(Request(provider, as_chat, time.perf_counter()))
        if isinstance(reply, HttpFailure):
            return reply
        content = reply.content
        if isinstance(content, ToolCall):
            name, arguments = (_for_codex if request.is_codex else _for_claude)(content)
            content = ToolCall(name, **arguments)
            content.id = reply.content.id
        usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        return Answer(content, usage, getattr(reply, "over", None))


def set_up_user(user, bridge, trusted):
    """Give a person's home both clients' settings, and return the variables that go with it."""
    for name in (".claude", ".codex"):
        (user / name).mkdir(parents=True, exist_ok=True)
    config = f'model_providers.local.env_key = "LOCAL_PASS"\n{codex_config(bridge.url, trusted)}'
    (user / ".codex" / "config.toml").write_text(config)
    # The developer's own clients must not be reached through their variables.
    homes = {"CLAUDE_CONFIG_DIR": str(user / ".claude"), "CODEX_HOME": str(user / ".codex")}
    return client_environment(user, bridge.url) | homes | KEYS | {"DSH_SWITCHBOARD_PRICES": PRICES}


def inherited_logins():
    """The names of this process's variables that could lead a client to a real provider."""
    return [name for name in os.environ if re.match("ANTHROPIC_|CLAUDE|CODEX_|OPENAI_", name)]


@pytest.fixture(scope="session")
def bridge(model):
    if not (PROGRAMS / "codex").exists():
        pytest.skip("Claude Code and Codex are not installed. `make test` does that, with npm.")
    server = Bridge(model)
    yield server
    server.shutdown()


@pytest.fixture
def client_runs(runs, bridge):
    """`runs`, for a person who also has both clients."""
    for name in inherited_logins():
        runs.environment.pop(name, None)
    runs.user = runs.root / "user"
    runs.environment |= set_up_user(runs.user, bridge, runs.shop.path)
    return runs
