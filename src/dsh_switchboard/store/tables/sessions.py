"""The tables of sessions, of the repositories that they work in, and of held turns."""

from sqlalchemy import JSON, Boolean, Column, Index, Table, Text, false, true

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# A row is one session, subagent or peer, as its dsh or MCP server last reported it.
# Written by services.sessions.roster.
sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("home", Text),  # The dsh home that holds its log.
    Column("title", Text),
    Column("search_text", Text, nullable=False),  # Its id and title, normalized for searching.
    Column("cwd", Text),  # Its workspace: where it was opened.
    Column("project", Text),
    Column("parent", Text, index=True),
    Column("holder", Text, index=True),  # The process that has it loaded.
    Column("running", Boolean, nullable=False),  # Whether it is in the middle of a turn.
    Column("archived", Boolean, nullable=False),
    Column("gone", Boolean, nullable=False),  # Whether dsh no longer has it at all.
    Column("created_at", Milliseconds, nullable=False),
    Column("active_at", Milliseconds, nullable=False),
    Column("directory", Text),  # Where it works now.
    Column("lost_directory", Text),  # A directory of its own that has disappeared.
    Column("client", Text),  # A peer's kind of client, once that has run Switchboard's hooks.
    Column("error", Text),  # The error in which its last turn ended, if it did.
    Index(None, "gone", "archived", "active_at"),
)

# A row is a git repository on one machine, with the name of the project that it belongs to.
# Written by services.sessions.projects.
repositories = Table(
    "repositories",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("root", Text, primary_key=True),  # The path of its main checkout.
    Column("project", Text, nullable=False, index=True),
    Column("remotes", JSON, nullable=False),
)

# A row is a session that a halt, cap or budget has stopped, and that goes on when that ends.
# Written by services.holds.interruptions.
interruptions = Table(
    "interruptions",
    metadata,
    Column("session", Text, primary_key=True),
    Column("at", Milliseconds, nullable=False),
    # Whether it lost a turn, and so must be told to carry on.
    Column("cut_off", Boolean, nullable=False, server_default=true()),
    # Whether it was pursuing a goal, which must then be restarted.
    Column("goal", Boolean, nullable=False, server_default=false()),
    Column("process", Text),  # The process in which its turn is still open, if it is.
    Column("finishing", Text),  # What it must finish before it stops: a `request` or a `tool`.
    Column("unpriced", Text),  # The model whose missing price holds it, under a cap in dollars.
    # Whether a tool call of its parent waits for its result, as a workflow does.
    Column("awaited", Boolean, nullable=False, server_default=false()),
    Column("caps", JSON(none_as_null=True)),  # The ids of the caps that mail carried into its turn.
)
