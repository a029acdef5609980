"""The settings with which Codex is started. None of them is saved in the person's own.

Hooks and MCP servers would run outside the sandbox, so all but our own hooks are turned off.
"""

import os
import shlex
import sys
from pathlib import Path

from dsh_switchboard.core.text import compact_json
from dsh_switchboard.services.agents.clients import codex_executor, codex_hook, programs
from dsh_switchboard.services.agents.clients.process import Json
from dsh_switchboard.services.agents.clients.turn import HOOK_SECONDS, Turn

KEY_VARIABLE = "CODEX_API_KEY"
HOOKS = {"PreModelRequest": "", "PostModelRequest": "", "PreToolUse": 'matcher="apply_patch",'}
"""The events for which Codex runs our hook, each with any condition, in TOML."""

_TURNED_OFF = (
    *("plugins", "apps", "browser_use", "computer_use", "skill_mcp_dependency_install"),
    *("goals", "memories", "image_generation"),  # These spend apart from the turn's requests.
    "shell_snapshot",  # It would give the shells the variables that the person's profile sets.
    "instant_interrupt",  # Mail would cut off the request in flight.
    "unbounded_connection_retries",  # A provider that is down is Switchboard's to try again.
)


def command_line(program: Path, directory: Path) -> list[str]:
    hook = shlex.join([sys.executable, "-I", "-S", codex_hook.__file__])
    # Codex makes its request after a hook that has failed, so such a hook waits to be killed.
    command = compact_json(f"{hook} || exec sleep {HOOK_SECONDS}")
    handler = f'{{type="command",command={command},timeout={HOOK_SECONDS}}}'
    hooks = (f"{event}=[{{{matcher}hooks=[{handler}]}}]" for event, matcher in HOOKS.items())
    # Codex loads the settings of a project that the person trusts, and these can name programs.
    levels = {it for each in (directory, directory.resolve()) for it in (each, *each.parents)}
    untrusted = (
        f'{compact_json(str(each))}={{trust_level="untrusted"}}' for each in sorted(levels)
    )
    settings = [
        f"hooks={{{','.join(hooks)}}}",
        f"projects={{{','.join(untrusted)}}}",
        "notify=[]",
        "features.hooks=true",
        *(f"features.{name}=false" for name in _TURNED_OFF),
    ]
    if os.environ.get(KEY_VARIABLE):  # The key is used as `codex exec` uses it, and never saved.
        settings.append('cli_auth_credentials_store="ephemeral"')
    return [str(program), "app-server", *(word for each in settings for word in ("-c", each))]


def environment() -> dict[str, str]:
    """Return the variables of Codex itself, which must reach its executor past any proxy."""
    inherited = programs.environment()
    exempt = inherited.get("NO_PROXY") or inherited.get("no_proxy")
    direct = ",".join(filter(None, [exempt, "127.0.0.1"]))
    return inherited | codex_executor.NO_OTHER | {"NO_PROXY": direct, "no_proxy": direct}


def for_thread(turn: Turn, config: Json, hooks: list[Json]) -> Json:
    """Return what starts or resumes a thread, given the person's settings and hooks."""
    route = turn.record.agent.rights.route
    hook_states = {
        each["key"]: {"trusted_hash": each["currentHash"], "enabled": True}
        if each["source"] == "sessionFlags"
        else {"enabled": False}
        for each in hooks
    }
    own: Json = {
        "hooks.state": hook_states,
        "mcp_servers": {name: {"enabled": False} for name in config.get("mcp_servers") or ()},
        "allow_login_shell": False,
        # A shell inherits from the executor, which has only the sandbox's variables.
        "shell_environment_policy": {"inherit": "all", "set": {"TMPDIR": str(turn.sandbox.temp)}},
    }
    if route.reasoning_effort:
        own["model_reasoning_effort"] = route.reasoning_effort
    instructions = filter(None, (config.get("developer_instructions"), turn.instructions))
    return {
        "model": route.model,
        "approvalPolicy": "never",
        "developerInstructions": "\n\n".join(instructions),
        "config": own,
    }
