"""Refusals are worded for models. In a terminal they must name commands, not tools."""

import re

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
# Within quotes it is something that the person typed.
_TOOL = re.compile(rf"(?<= )({'|'.join(_COMMANDS)})\b(?!')")


def for_the_terminal(message: str) -> str:
    named = _TOOL.sub(lambda found: f"`switchboard {_COMMANDS[found[1]]}`", message)
    return re.sub(r"\b(use|with) force\b", r"\1 --force", named)
