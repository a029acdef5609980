"""Teams, their members and their tasks."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
    text,
)

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata


def _of_task(table: str, column: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["team", column], ["tasks.team", "tasks.number"], name=f"fk_{table}_{column}"
    )


# Written by features.teams.records. A deleted team keeps its rows.
teams = Table(
    "teams",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("goal", Text, nullable=False),
    Column("captain", Text, nullable=False),
    Column("created_at", Milliseconds, nullable=False),
    Column("ended_at", Milliseconds),
    Column("next_task", Integer, nullable=False),
    Column("counts", JSON, nullable=False),
    Column("budget_step", BigInteger),
    Column("approval", Text),
    Column("imported", Boolean, nullable=False),
    Column("label", Text, nullable=False),
    Column("outage_since", Milliseconds),
    Column("checks", JSON, nullable=False, server_default="[]"),
    Column("troubles", JSON, nullable=False, server_default="{}"),
)

# Written by features.teams.members.transitions. The captain has a row too.
members = Table(
    "members",
    metadata,
    Column("team", Text, ForeignKey("teams.id"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("session", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Milliseconds, nullable=False),
    Column("place", Integer, nullable=False),
    Column("serving", Boolean, nullable=False),
    Column("reserved_by", Text),
    Column("rights", JSON(none_as_null=True)),
    Column("turn", Text),
    Column("turn_at", Milliseconds, nullable=False),
    Column("turn_host", Text),
    Column("error", Text),
    Column("last_words", Text),
    Column("cycle", Text),
    Column("offer", Integer),
    Column("summons", Text),
    Column("told", Text),
    Column("wait_host", Text),
    Column("wait_until", Milliseconds, nullable=False),
    Column("wait_member", Text),
    Column("wait_task", Integer),
    Column("prompt", Text, nullable=False),
    Column("parent", Text),
    Column("history_of", Text),
    Column("job", Text),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("retry_at", Milliseconds),
    Column("ports", Integer),
    Column("last_words_at", Milliseconds),
    Column("last_words_task", Integer),
    Column("copy_at", Text),
    Column("wants_copy", Boolean, nullable=False, server_default=false(), index=True),
    CheckConstraint("kind IN ('captain', 'spawned', 'enlisted')", "ck_members_kind"),
    CheckConstraint("(kind = 'captain') = (key = 'captain')", "ck_members_captain"),
    # The migration gives PostgreSQL the same condition. Naming it here would load that dialect
    # in every command.
    Index("uq_members_serving", "session", unique=True, sqlite_where=text("serving")),
)

# Written by features.teams.members.former.
former_members = Table(
    "former_members",
    metadata,
    Column("session", Text, primary_key=True),
    Column("team", Text, ForeignKey("teams.id"), nullable=False),
    Column("why", Text, nullable=False),
)

# Written by features.teams.members.stops.
team_stops = Table(
    "team_stops",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("team", Text, ForeignKey("teams.id"), nullable=False, index=True),
    Column("session", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("task", Integer),
    Column("notice", Text),
    Column("interrupts", Boolean, nullable=False),
    Column("for_good", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("at", Milliseconds, nullable=False),
)

# Written by features.teams.tasks.transitions, as is the next.
tasks = Table(
    "tasks",
    metadata,
    Column("team", Text, ForeignKey("teams.id"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("title", Text, nullable=False),
    Column("assignee", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("blockers", Integer, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("declined", JSON, nullable=False),
    Column("message", Text),
    Column("told", Text),
    Column("created_at", Milliseconds, nullable=False),
    Column("changed_at", Milliseconds, nullable=False),
    Column("position", Integer, nullable=False),
    Column("reviewer", Text),
    Column("stage", Text, index=True),
    Column("review_message", Text),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("caps", JSON(none_as_null=True)),
    CheckConstraint(
        "status IN ('pending', 'claimed', 'in_progress', 'completed', 'failed', 'cancelled')",
        "ck_tasks_status",
    ),
    CheckConstraint(
        "status NOT IN ('claimed', 'in_progress') OR assignee <> ''", "ck_tasks_holder"
    ),
    CheckConstraint("blockers >= 0", "ck_tasks_blockers"),
    Index(None, "team", "status", "number"),
    Index(None, "team", "status", "blockers", "assignee", "number"),
    Index(None, "team", "fingerprint"),
)

task_texts = Table(
    "task_texts",
    metadata,
    Column("team", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("checks", JSON, nullable=False),
    Column("description", Text, nullable=False),
    Column("output", Text),
    _of_task("task_texts", "number"),
)

# Written by features.teams.tasks.history.
task_history = Table(
    "task_history",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("team", Text, nullable=False),
    Column("task", Integer, nullable=False),
    Column("at", Milliseconds, nullable=False),
    Column("event", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("assignee", Text, nullable=False),
    Column("text", Text),
    _of_task("task_history", "task"),
    Index(None, "team", "task"),
)

# Written by features.teams.tasks.dependencies, as is the next.
task_needs = Table(
    "task_needs",
    metadata,
    Column("team", Text, primary_key=True),
    Column("task", Integer, primary_key=True, autoincrement=False),
    Column("needs", Integer, primary_key=True, autoincrement=False),
    _of_task("task_needs", "task"),
    _of_task("task_needs", "needs"),
    CheckConstraint("task <> needs", "ck_task_needs_another"),
    Index(None, "team", "needs", "task"),
)

task_ancestors = Table(
    "task_ancestors",
    metadata,
    Column("team", Text, ForeignKey("teams.id"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("direct", LargeBinary, nullable=False),
    Column("everything", LargeBinary, nullable=False),
)

# Written by features.teams.integration.submissions: each task's latest.
submissions = Table(
    "submissions",
    metadata,
    Column("team", Text, primary_key=True),
    Column("task", Integer, primary_key=True, autoincrement=False),
    Column("attempt", Integer, nullable=False),
    Column("machine", Text, nullable=False),
    Column("directory", Text, nullable=False),
    Column("commit", Text),
    Column("base", Text),
    Column("landed", Text),
    Column("conflicts", JSON, nullable=False),
    Column("results", JSON, nullable=False),
    Column("diff", Text, nullable=False),
    _of_task("submissions", "task"),
)

# Written by features.teams.integration.branches. Only an isolated team has one.
branches = Table(
    "branches",
    metadata,
    Column("team", Text, ForeignKey("teams.id"), primary_key=True),
    Column("name", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("pool", Text, nullable=False),
    Column("base", Text, nullable=False),
    Column("head", Text, nullable=False),
    Column("setup", Text),
    Column("landing_task", Integer),
    Column("landing_attempt", Integer),
    Column("landing_commit", Text),
    Column("closed_at", Milliseconds),
    Column("kept", JSON, nullable=False),
    Column("repository", JSON, nullable=False),
)

# Written by features.teams.notices.outbox: what the captain has yet to hear.
team_news = Table(
    "team_news",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("team", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("urgent", Boolean, nullable=False),
    Column("at", Milliseconds, nullable=False),
    Index(None, "team", "urgent", "at"),
)
