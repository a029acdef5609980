"""The tables of mail, questions and wakes, and of the counters that limit them."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    false,
)

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# A row is one message to one recipient. services.mail.message explains the values of its columns.
# Written by services.mail.queue.
messages = Table(
    "messages",
    metadata,
    Column("seq", Serial, primary_key=True),  # The order in which messages were sent.
    Column("id", Text, nullable=False, unique=True),
    Column("sender", Text, nullable=False),
    Column("sender_name", Text),
    Column("recipient", Text, nullable=False),
    Column("domain", Text),  # The domain that it was addressed to, if it was.
    Column("channel", Text, nullable=False),  # The kind of mail, such as `team` or `domain`.
    Column("tag", Text),  # A label by which the feature that sent it finds it again.
    Column("mode", Text, nullable=False),  # When it is read: see host.mail.Mode.
    Column("wakes", Boolean, nullable=False),  # Whether it starts a turn in an idle session.
    Column("resumes", Boolean, nullable=False),  # Whether it loads a subagent that was unloaded.
    Column("passes_pause", Boolean, nullable=False),
    Column("status", Text, nullable=False),
    Column("delay", Text, nullable=False),  # Why a pending message is passed over, or `none`.
    Column("batch", Text),  # The id of the tool result that carries it, if one does.
    Column("reason", Text),  # Why it failed or was withdrawn.
    Column("created_at", Milliseconds, nullable=False),
    Column("changed_at", Milliseconds, nullable=False),
    Column("reply_hint", Text),  # A line that tells the recipient how to reply.
    Column("body", Text, nullable=False),
    # For the loop breaker: who has passed this exchange on with no other work, and how often.
    Column("trail", JSON(none_as_null=True)),
    Column("sender_project", Text),  # Set only if it differs from the recipient's project.
    Column("answers", Text),  # The id of the message that this one answers.
    Column("caps", JSON(none_as_null=True)),  # The ids of the caps on a turn that it starts.
    # Whether it assigns work, so that its caps also apply to a turn that is already running.
    Column("gives_work", Boolean, nullable=False, server_default=false()),
    Index(None, "status", "recipient", "delay", "seq"),
    Index(None, "sender", "seq"),
)

# A row is one recipient's count of unread mail, kept so that a send need not count the backlog.
# Written by services.mail.queue.
mailboxes = Table(
    "mailboxes",
    metadata,
    Column("recipient", Text, primary_key=True),
    Column("unread", Integer, nullable=False),
)

# A row marks the point at which a sender was last seen to have done work other than mail.
# Written by services.mail.loop_breaker.
work_marks = Table(
    "work_marks",
    metadata,
    Column("session", Text, primary_key=True),
    Column("work", Integer),  # A number that changes whenever the session does such work.
    Column("last_read", BigInteger, nullable=False),  # The `seq` of the last mail it had then read.
)

# A row is a session that must still be woken. It names either the session, or a message whose
# recipient is to be woken.
# Written by services.mail.owed_wakes.
owed_wakes = Table(
    "owed_wakes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session", Text),
    Column("message", Serial, ForeignKey("messages.seq", ondelete="CASCADE")),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Milliseconds, nullable=False),  # When to make the next attempt.
)

# A row is one recent wake of a session. The rows are counted to limit the wakes in a minute.
# Written by services.mail.waking.
wakes = Table(
    "wakes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session", Text, nullable=False),
    Column("at", Milliseconds, nullable=False),
)

# A row is a message that expects an answer.
# Written by services.mail.questions.
questions = Table(
    "questions",
    metadata,
    Column(
        "message",
        Serial,
        ForeignKey("messages.seq", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("outcome", Text, index=True),  # How the question was closed. It is null while open.
    Column("reply", Text),  # The id of the answer, or of the notice that none will come.
    Column("awaited_until", Milliseconds),  # When the asker's tool call stops waiting, if it waits.
)
