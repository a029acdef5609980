"""Rewords a refusal for the terminal.

A refusal is written for a model, and names the tool to use next. A person needs the command.
"""

import re

# For each tool that a refusal can name, this is the `switchboard` command that does the same.
_COMMANDS = {
    "session_find": "status",
    "session_send": "send",
    "message_status": "mail",
    "claim_domain": "domain claim",
    "set_domain_state with state active": "resume",
    "skill_list": "skills list",
    "skill_disable": "skills disable",
    "plasmid_search": "lessons list",
    "team_status": "team show",
    "team_remove_member": "team remove",
    "team_delete": "team end",
    "dev_injected_list": "plugins list",
}
# A tool's name in quotes is something that the person typed, and is left alone. A
# translation must keep the spaces around a tool's name.
_TOOL = re.compile(rf"(?<= )({'|'.join(_COMMANDS)})\b(?!')")


def for_the_terminal(message: str) -> str:
    """Replace tools with commands, and advice to "use force" with the flag `--force`."""
    named = _TOOL.sub(lambda found: f"`switchboard {_COMMANDS[found[1]]}`", message)
    return re.sub(r"(\buse|\bwith|使用) force\b", r"\1 --force", named)
