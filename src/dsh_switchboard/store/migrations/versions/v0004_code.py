"""Directories and repositories, and what takes a task through checks and review to a branch."""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKeyConstraint,
    Index,
    Integer,
    PrimaryKeyConstraint,
    Text,
    false,
    true,
)

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("sessions", Column("directory", Text))
    op.add_column("sessions", Column("lost_directory", Text))
    op.add_column("messages", Column("sender_project", Text))
    # Until now a project was a folder's name, and that is what each stored pause means.
    op.add_column("pauses", Column("by_folder", Boolean, nullable=False, server_default=true()))
    op.create_table(
        "repositories",
        Column("machine", Text, nullable=False),
        Column("root", Text, nullable=False),
        Column("project", Text, nullable=False),
        Column("remotes", JSON, nullable=False),
        PrimaryKeyConstraint("machine", "root", name="pk_repositories"),
        Index("ix_repositories_project", "project"),
    )
    _add_stages()
    _add_branches()


def _add_stages() -> None:
    op.add_column("teams", Column("checks", JSON, nullable=False, server_default="[]"))
    op.add_column("teams", Column("troubles", JSON, nullable=False, server_default="{}"))
    for name in ("reviewer", "stage", "review_message"):
        op.add_column("tasks", Column(name, Text))
    op.add_column("tasks", Column("failures", Integer, nullable=False, server_default="0"))
    op.create_index("ix_tasks_stage", "tasks", ["stage"])
    op.create_table(
        "submissions",
        Column("team", Text, nullable=False),
        Column("task", Integer, nullable=False, autoincrement=False),
        Column("attempt", Integer, nullable=False),
        Column("machine", Text, nullable=False),
        Column("directory", Text, nullable=False),
        Column("commit", Text),
        Column("base", Text),
        Column("landed", Text),
        Column("conflicts", JSON, nullable=False),
        Column("results", JSON, nullable=False),
        Column("diff", Text, nullable=False),
        PrimaryKeyConstraint("team", "task", name="pk_submissions"),
        ForeignKeyConstraint(
            ["team", "task"], ["tasks.team", "tasks.number"], name="fk_submissions_task"
        ),
    )


def _add_branches() -> None:
    op.add_column("members", Column("ports", Integer))
    op.add_column("members", Column("copy_at", Text))
    op.add_column("members", Column("wants_copy", Boolean, nullable=False, server_default=false()))
    op.create_index("ix_members_wants_copy", "members", ["wants_copy"])
    op.create_table(
        "branches",
        Column("team", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("machine", Text, nullable=False),
        Column("pool", Text, nullable=False),
        Column("base", Text, nullable=False),
        Column("head", Text, nullable=False),
        Column("setup", Text),
        Column("landing_task", Integer),
        Column("landing_attempt", Integer),
        Column("landing_commit", Text),
        Column("closed_at", BigInteger),
        Column("kept", JSON, nullable=False),
        Column("repository", JSON, nullable=False),
        PrimaryKeyConstraint("team", name="pk_branches"),
        ForeignKeyConstraint(["team"], ["teams.id"], name="fk_branches_team"),
    )
