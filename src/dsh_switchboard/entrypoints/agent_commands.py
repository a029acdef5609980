"""Lists the `switchboard` commands that an agent may run in its shell. The rest are the person's.

The command line and the clients' hooks both apply this list. A hook must start quickly, so this
module imports nothing.
"""

Command = tuple[str, ...]
"""The words of a command after `switchboard`, such as `("cap", "list")`."""


def _commands(*lines: str) -> frozenset[Command]:
    return frozenset(tuple(line.split()) for line in lines)


READING = _commands(
    "approvals",
    "audit",
    "cap list",
    "cost",
    "doctor",
    "domain check",
    "domain list",
    "lessons export",
    "lessons list",
    "lessons show",
    "mail",
    "plugins list",
    "report",
    "skills list",
    "skills show",
    "status",
    "task show",
    "team list",
    "team show",
)
"""The commands that only show something."""
WITHOUT_AUTHORITY = _commands("demo", "mcp", "mcp setup")
"""The commands that never act as the person, so it does not matter who runs them.

`demo` has a store of its own, `mcp` serves a peer's tools, and `mcp setup` only prints.
"""
SEND = ("send",)
"""The command that sends mail. In an agent's shell, the mail is marked as the agent's."""


def is_reading(command: Command, flags: set[str]) -> bool:
    """Return whether a command, with these flags, changes nothing and notifies nobody."""
    if command == ("import",):
        return "--dry-run" in flags
    return command in READING and "--notify" not in flags  # `doctor --notify` sends a test.


def is_open_to_agents(command: Command, flags: set[str]) -> bool:
    return is_reading(command, flags) or command in WITHOUT_AUTHORITY or command == SEND


def refusal(agent: str) -> str:
    """Return the message that an agent gets when it runs one of the person's commands."""
    return (
        f"This command acts with the person's authority, so it is refused in {agent}'s shell. "
        "Nothing was changed. The person can use a terminal of their own, or the board."
    )
