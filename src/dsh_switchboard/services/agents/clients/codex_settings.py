"""The settings with which Codex is started. None of them is saved in the person's own.

Codex confines its shells and file tools by itself, given the sandbox's rules as a profile. Hooks
and MCP servers would run outside that, so all but our own hooks are turned off.
"""

import os
import shlex
import sys
import tempfile
import uuid
from pathlib import Path

from dsh_switchboard.core.text import compact_json
from dsh_switchboard.services.agents.clients import codex_hook
from dsh_switchboard.services.agents.clients.process import Json
from dsh_switchboard.services.agents.clients.sandbox import Sandbox
from dsh_switchboard.services.agents.clients.turn import HOOK_SECONDS, Turn

KEY_VARIABLE = "CODEX_API_KEY"
PROFILE = f"switchboard-{uuid.uuid4().hex[:8]}"
"""The name of the profile. Nobody's settings can know it, and so none can add to it."""
HOOKS = {"PreModelRequest": "", "PostModelRequest": "", "PreToolUse": 'matcher="apply_patch",'}
"""The events for which Codex runs our hook, each with any condition, in TOML."""

_TURNED_OFF = (
    *("plugins", "apps", "browser_use", "computer_use", "skill_mcp_dependency_install"),
    *("goals", "memories", "image_generation"),  # These spend apart from the turn's requests.
    "shell_snapshot",  # It would give the shells the variables that the person's profile sets.
    "instant_interrupt",  # Mail would cut off the request in flight.
    "unbounded_connection_retries",  # A provider that is down is Switchboard's to try again.
)
_ACCESS = {"hidden": "deny", "read": "read", "write": "write"}


def command_line(program: Path, directory: Path) -> list[str]:
    command = compact_json(shlex.join([sys.executable, "-I", "-S", codex_hook.__file__]))
    handler = f'{{type="command",command={command},timeout={HOOK_SECONDS},on_failure="block"}}'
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


def _installation_of(program: Path) -> Path:
    """Return the folder of Codex's own programs, which it runs inside its sandbox too."""
    real = program.resolve()
    from_npm = [each for each in real.parents if each.name == "node_modules"]
    unpacked = [each for each in real.parents[:2] if (each / "codex-package.json").exists()]
    return [real, *unpacked, *from_npm][-1]


def _file_rules(sandbox: Sandbox, program: Path) -> dict[str, str]:
    """Return the sandbox's rules, without those that change nothing. Each request lists them."""
    # The machine's temp directory has sockets that start programs. dsh's sandbox hides it too.
    rules = dict.fromkeys(
        {os.path.realpath("/tmp"), os.path.realpath(tempfile.gettempdir())}, "deny"
    )
    kept = {":root": "read"}
    rules |= {path: _ACCESS[access] for path, access in sandbox.enclosure.access.items()}
    rules[str(_installation_of(program))] = "read"
    for path in sorted(rules, key=len):
        above = (kept[str(each)] for each in Path(path).parents if str(each) in kept)
        if os.path.exists(path) and rules[path] != next(above, "read"):  # noqa: PTH110
            kept[path] = rules[path]
    for path in [each for each, access in kept.items() if access == "write"]:
        if Path(path, ".git").is_dir() and not Path(path, ".git").is_symlink():
            kept.setdefault(f"{path}/.git", "write")  # Codex would not let the agent commit.
    return kept


def _key_variables(config: Json) -> set[str]:
    """Return the variables from which Codex's providers take a key or a header."""
    providers = (config.get("model_providers") or {}).values()
    return {
        name
        for each in providers
        for name in (each.get("env_key"), *(each.get("env_http_headers") or {}).values())
        if name
    }


def for_thread(turn: Turn, config: Json, hooks: list[Json]) -> Json:
    """Return what starts or resumes a thread, given the person's settings and hooks."""
    route, private = turn.record.agent.rights.route, _key_variables(config)
    variables = {it: value for it, value in turn.sandbox.environment.items() if it not in private}
    hook_states = {
        each["key"]: {"trusted_hash": each["currentHash"], "enabled": True}
        if each["source"] == "sessionFlags"
        else {"enabled": False}
        for each in hooks
    }
    own: Json = {
        "default_permissions": PROFILE,
        f"permissions.{PROFILE}": {
            "filesystem": _file_rules(turn.sandbox, turn.program),
            "network": {"enabled": True},
        },
        "hooks.state": hook_states,
        "mcp_servers": {name: {"enabled": False} for name in config.get("mcp_servers") or ()},
        "allow_login_shell": False,
        "shell_environment_policy": {"inherit": "none", "set": variables},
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
