"""The tables of teams, their members and their tasks. Only `features.teams` writes them.

Each table names the module that writes it. The dataclass in that module's package explains the
columns.
"""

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


def _of_attempt(table: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["team", "task", "attempt"],
        ["attempts.team", "attempts.task", "attempts.number"],
        name=f"fk_{table}_attempt",
    )


# A row is a team, which is kept after it has ended. Written by `records`.
teams = Table(
    "teams",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("goal", Text, nullable=False),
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
    Column("captain", Text),
    Column("directory", Text),
    Column("project", Text),
    Column("process", Text),
    Column("usage_limits", JSON, nullable=False, server_default="{}"),
    CheckConstraint("(captain IS NULL) <> (process IS NULL)", "ck_teams_scheduled"),
)

# A row is a member of a team, or its captain. Written by `members.transitions`.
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
    Column("last_words_at", Milliseconds),
    Column("last_words_task", Integer),
    Column("task", Integer),
    Column("duty", Text),
    Column("question", Text),
    Column("reminders", Integer, nullable=False, server_default="0"),
    Column("waits_for_room", Boolean, nullable=False, server_default=false()),
    CheckConstraint("kind IN ('captain', 'spawned', 'enlisted')", "ck_members_kind"),
    CheckConstraint("(kind = 'captain') = (key = 'captain')", "ck_members_captain"),
    # A session is in one live team at most. The migration gives PostgreSQL the same condition.
    # Naming that here would make every command load the PostgreSQL dialect.
    Index("uq_members_serving", "session", unique=True, sqlite_where=text("serving")),
)

# A row is a session that may wrongly believe that it is in a team. Written by `members.former`.
former_members = Table(
    "former_members",
    metadata,
    Column("session", Text, primary_key=True),
    Column("team", Text, ForeignKey("teams.id"), nullable=False),
    Column("why", Text, nullable=False),
)

# A row is a session that must stop working, and has not yet. Written by `members.stops`.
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
    Column("tries", Integer, nullable=False),
    Column("at", Milliseconds, nullable=False),
    Column("place", Integer, nullable=False, server_default="0"),
)

# A row is a task, without its long texts. Written by `tasks.transitions`.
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

# A row holds one task's long texts. Written by `tasks.transitions`.
task_texts = Table(
    "task_texts",
    metadata,
    Column("team", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("checks", JSON, nullable=False),
    Column("description", Text, nullable=False),
    Column("output", Text),
    Column("tests_may_change", Boolean, nullable=False, server_default=false()),
    _of_task("task_texts", "number"),
)

# A row is one thing that happened to a task. Written by `tasks.history`.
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

# A row says that one task depends on another. Written by `tasks.dependencies`.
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

# A row holds two bitmaps of the tasks that one task waits for: those that it names, and all of
# them however indirect. Written by `tasks.dependencies`.
task_ancestors = Table(
    "task_ancestors",
    metadata,
    Column("team", Text, ForeignKey("teams.id"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("direct", LargeBinary, nullable=False),
    Column("everything", LargeBinary, nullable=False),
)

# A row is one agent's try at a task. Written by `tasks.attempts`.
attempts = Table(
    "attempts",
    metadata,
    Column("team", Text, primary_key=True),
    Column("task", Integer, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("member", Text, nullable=False),
    Column("session", Text),
    Column("is_offer", Boolean, nullable=False),
    Column("began_at", Milliseconds, nullable=False),
    Column("ended_at", Milliseconds),
    Column("outcome", Text),
    _of_task("attempts", "task"),
    CheckConstraint("(ended_at IS NULL) = (outcome IS NULL)", "ck_attempts_outcome"),
    # A task has one open attempt at most. The migration gives PostgreSQL the same condition.
    Index("uq_attempts_open", "team", "task", unique=True, sqlite_where=text("ended_at IS NULL")),
)

# A row is what one attempt handed in, and what the checks found. Written by `tasks.submissions`.
submissions = Table(
    "submissions",
    metadata,
    Column("team", Text, primary_key=True),
    Column("task", Integer, primary_key=True, autoincrement=False),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("machine", Text, nullable=False),
    Column("directory", Text, nullable=False),
    Column("commit", Text),
    Column("base", Text),
    Column("landed", Text),
    Column("conflicts", JSON, nullable=False),
    Column("results", JSON, nullable=False),
    Column("diff", Text, nullable=False),
    Column("findings", JSON(none_as_null=True)),
    Column("message", Text),
    _of_attempt("submissions"),
)

# A row is the copy that one member can write, and whose work is in it. Written by `tasks.copies`.
copies = Table(
    "copies",
    metadata,
    Column("team", Text, ForeignKey("teams.id"), primary_key=True),
    Column("member", Text, primary_key=True),
    Column("ports", Integer),
    Column("ready_at", Text),
    Column("is_wanted", Boolean, nullable=False, index=True),
    Column("task", Integer),
    Column("attempt", Integer),
    _of_attempt("copies"),
)

# A row is an isolated team's branch. Written by `branches` and `start_checks`.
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
    Column("guard", JSON, nullable=False, server_default="{}"),
    Column("start_state", Text, nullable=False, server_default="over"),
    Column("start", JSON, nullable=False, server_default="{}"),
    Column("upstream", JSON, nullable=False, server_default="{}"),
    Column("queue_window", Integer),
)

# A row is a team that `switchboard run` or `switchboard plan` has formed. Written by `runs`.
runs = Table(
    "runs",
    metadata,
    Column("team", Text, ForeignKey("teams.id"), primary_key=True),
    Column("key", Text, nullable=False),
    Column("command", Text, nullable=False),
    Column("rules", JSON, nullable=False),
    Column("launched_at", Milliseconds, nullable=False),
    Column("problem", Text),
    Column("ending", Text),
    Column("briefing", Text, nullable=False),
    Column("pull_request", Text),
    Column("last_cap", JSON(none_as_null=True)),
    Column("downtime", JSON, nullable=False, server_default="[]"),
)

# A row is what a run knows about one of its tasks. Written by `runs`.
run_tasks = Table(
    "run_tasks",
    metadata,
    Column("team", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("plan_id", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("is_dropped", Boolean, nullable=False),
    Column("report", Text),
    Column("assigned_role", Text),
    Column("chain", Integer, nullable=False, server_default="1"),
    Column("files", JSON, nullable=False, server_default="[]"),
    Column("step", Integer, nullable=False, server_default="0"),
    _of_task("run_tasks", "number"),
)

# A row is a line of news that a captain has yet to be sent. Written by `notices.outbox`.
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
