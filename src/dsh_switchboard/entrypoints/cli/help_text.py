"""What `--help` shows besides the options: the commands grouped by job, and an example of each."""

from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Run a plan": ("run", "plan", "init", "demo", "doctor"),
    "See what happened": ("board", "status", "report", "cost"),
    "Steer the work": ("task", "team", "pause", "resume", "cap"),
    "Answer requests": ("approvals", "approve", "deny", "revoke", "audit"),
    "Work in dsh's chat": ("web", "send", "mail", "domain", "lessons", "skills", "plugins"),
    "Connect and maintain": ("mcp", "install", "uninstall", "import", "db"),
}
"""The top-level commands under each heading, in the order in which a newcomer needs them."""

EXAMPLES = (
    "run PLAN.md --usd 10",
    'run PLAN.md --usd 10 --check "pytest -q" --agent claude-code',
    "run --issue 12 --usd 10 --pr",
    'plan "Add coupons" --usd 1',
    "init",
    "demo",
    "doctor",
    "board",
    "board coupons --port 8080 --no-open",
    "status",
    "report --since 7d",
    "report --html run.html",
    "cost --by task",
    "task show coupons 2",
    "task log coupons 2",
    'task add coupons "Document the coupons"',
    'task note coupons 2 "Round down, not up."',
    'task retry coupons 2 --note "Use Decimal."',
    "task assign coupons 2 frontend",
    'task answer coupons 2 "Yes, in cents."',
    "task cancel coupons 2",
    "task accept coupons 2",
    'task reject coupons 2 --note "Keep the old name."',
    "team list --all",
    "team show coupons",
    "team end coupons",
    "team hand-over coupons sess-1a2b3c4d",
    "team remove coupons qa",
    "team budget coupons --usd 5",
    'team correct coupons --check "pytest -q"',
    "pause all --halt",
    'pause payments --note "Release freeze"',
    "resume all",
    "cap set all --usd 20 --per day",
    "cap list",
    "cap remove all",
    "approvals",
    "approve a-1a2b3c4d5e",
    "deny a-1a2b3c4d5e",
    "revoke a-1a2b3c4d5e",
    "audit --limit 20",
    "web",
    "web --port 8080 --no-open",
    'send api "Stop after this test."',
    "mail --unread",
    "domain claim api sess-1a2b3c4d --path /src/api/",
    "domain release api",
    "domain list",
    "domain check api",
    "lessons list timeout",
    "lessons show P-001",
    "lessons delete P-001",
    "lessons close G-001 --as adopted",
    "lessons export",
    "skills list",
    "skills show agent-teamwork",
    "skills enable agent-teamwork",
    "skills disable agent-teamwork",
    "skills remove release-notes",
    "plugins list",
    "plugins remove my-plugin",
    "mcp install claude-code",
    "mcp uninstall claude-code",
    "mcp setup codex --name reviewer",
    "install",
    "uninstall",
    "import --dry-run",
    "db backup",
    "db restore backup.db",
    "db prune --days 30",
    "db copy",
)
"""Command lines, without the program's name. A command's first one is also in the overview."""


def examples_of(words: tuple[str, ...]) -> list[str]:
    """Return the examples that begin with these words, such as `("cap", "set")`."""
    found = (each for each in EXAMPLES if tuple(each.split()[: len(words)]) == words)
    return [f"switchboard {each}" for each in found]


class GroupedByJob(TyperGroup):
    """The top-level command, whose help has a section for each job in place of one long list."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        name_width = max(map(len, self.commands))
        for job, names in JOBS.items():
            rows = []
            for name in names:
                rows.append((name.ljust(name_width), self.commands[name].short_help))
                rows.append(("", f"$ {examples_of((name,))[0]}"))
            with formatter.section(job):
                formatter.write_dl(rows)


def describe(group: Any, words: tuple[str, ...] = ()) -> None:
    """Give each command in a Typer group, and in the groups inside it, a summary and examples."""
    for name, command in group.commands.items():
        # The library would cut a summary in mid-sentence to fit one line.
        command.short_help = " ".join(command.help.split()).partition(". ")[0].rstrip(".") + "."
        examples = examples_of((*words, name))
        heading = "Examples:" if len(examples) > 1 else "Example:"
        # A paragraph that starts with "\b" keeps its lines as they are.
        command.epilog = "\n".join(["\b", heading, *(f"  $ {each}" for each in examples)])
        if hasattr(command, "commands"):
            describe(command, (*words, name))
