"""The tables for what model requests have cost, the limits on that, and sent notifications."""

from sqlalchemy import JSON, BigInteger, Boolean, CheckConstraint, Column, Integer, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")
NO_ATTEMPT = 0
"""The `attempt` of a request that belongs to none. A primary key's column cannot be null."""

# A row is one model request, until it is pruned. `services.money.totals.AMOUNTS` explains the
# columns of amounts.
# Written by services.money.meter.
usage_records = Table(
    "usage_records",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Milliseconds, nullable=False, index=True),
    *(Column(name, Text, nullable=False) for name in ("session", "route", "purpose", "project")),
    *(Column(name, Text, nullable=False) for name in ("team", "member", "task")),
    *(Column(name, BigInteger, nullable=False) for name in (*TOKEN_KINDS, "nanos")),
    *(Column(name, BigInteger, nullable=False) for name in ("unpriced", "estimated")),
    Column("listed", BigInteger, nullable=False, server_default="0"),
    Column("caps", JSON(none_as_null=True)),  # The ids of the caps that mail carried into its turn.
    Column("attempt", Integer, nullable=False, server_default="0"),
)

# Written by services.money.meter: sums of the requests above, which outlast them.
# `services.money.totals.Level` explains the kinds of row. `totals` writes the rows of names, and
# `budgets` moves and deletes the rows of budgets.
usage_totals = Table(
    "usage_totals",
    metadata,
    Column("level", Integer, primary_key=True, autoincrement=False),
    Column("at", Milliseconds, primary_key=True, autoincrement=False),
    *(Column(name, Text, primary_key=True) for name in ("team", "task")),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    *(Column(name, Text, primary_key=True) for name in ("session", "route", "project")),
    *(Column(name, BigInteger, nullable=False) for name in (*TOKEN_KINDS, "nanos")),
    *(Column(name, BigInteger, nullable=False) for name in ("unpriced", "estimated")),
    Column("listed", BigInteger, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)

# Written by services.money.accounts: the team, member and task that each session spends for.
accounts = Table(
    "accounts",
    metadata,
    Column("session", Text, primary_key=True),
    Column("team", Text, nullable=False, index=True),
    Column("member", Text, nullable=False),
    Column("in_budget", Boolean, nullable=False),  # False for a captain, whom no budget limits.
    Column("is_open", Boolean, nullable=False),  # False once the session has left the team.
    Column("task", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
)

# Written by services.money.budgets. Every team has a row, even one with no limit.
budgets = Table(
    "budgets",
    metadata,
    Column("team", Text, primary_key=True),
    Column("team_name", Text, nullable=False),
    Column("limit", BigInteger),
    Column("has_work", Boolean, nullable=False),  # Whether the team has open tasks.
    Column("last_spent_at", Milliseconds, nullable=False),
    # The unit of `limit`: `tokens`, or `usd` for billionths of a dollar.
    Column("unit", Text, nullable=False, server_default="tokens"),
    CheckConstraint('"limit" > 0', "ck_budgets_limit"),
)

# A row is one cap, with what has been spent under it.
# Written by services.money.caps.
caps = Table(
    "caps",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("unit", Text, nullable=False),
    Column("limit", BigInteger, nullable=False),
    Column("per", Text),  # The period, such as `day`, after which the count starts again.
    Column("since", Milliseconds, nullable=False),  # When the count began.
    Column("until", Milliseconds),  # When the present period ends.
    Column("tokens", BigInteger, nullable=False),
    Column("nanos", BigInteger, nullable=False),
    Column("bound", JSON, nullable=False),  # The sessions that it covers outside its target.
)

# Written by services.money.turn_caps: the caps that mail carried into each session's latest turn.
turn_caps = Table(
    "turn_caps",
    metadata,
    Column("session", Text, primary_key=True),
    Column("caps", JSON, nullable=False),
)

# A row is one notification on its way to one endpoint. The key names both, and counts the tries.
# Written by services.notifications.alerts.
alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("due_at", Milliseconds, nullable=False),
    Column("sent", Boolean, nullable=False),
)
