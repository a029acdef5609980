"""Fills stores with many sessions, messages, tasks and usage records, for the measures."""

import uuid

from sqlalchemy import text

from dsh_switchboard.core.clock import DAY_MS
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.tasks import transitions
from dsh_switchboard.host.sessions import SessionInfo
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import Draft
from dsh_switchboard.services.money.totals import AMOUNTS, KEYS, SLOT_MS
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store.tables.mail import messages

BODY = "The orders endpoint is now paged; see docs/api.md before you change the cart. " * 3


async def add_sessions(world, count):
    """Add offline sessions in twenty projects, and return their ids."""
    ids = [f"session-{uuid.uuid4()}" for _ in range(count)]

    def write(tx):
        for n, id_ in enumerate(ids):
            info = SessionInfo(
                id=id_, created_at=n, cwd=f"/srv/project-{n % 20}", title=f"Work {n}"
            )
            roster.record(tx, world.hub.settings, world.hub.process, info)

    await world.store.write(write)
    return ids


async def add_mail(world, senders, recipients, count, status):
    def write(tx):
        for n in range(count):
            draft = Draft(
                sender=senders[n % len(senders)],
                recipient=recipients[n % len(recipients)],
                body=BODY,
            )
            queue.add(tx, draft, status=status)

    await world.store.write(write)
    await world.settle()


def add_read_mail(tx, recipients, count):
    """Add read mail as SQL copies of a real message. A million through `add_mail` take minutes."""
    for recipient in recipients:
        seq = queue.add(tx, Draft(sender="s", recipient=recipient, body=BODY), status="read").seq
        rest = ", ".join(f'"{each.name}"' for each in messages.c if each.name not in ("seq", "id"))
        copies = f"SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < {count // len(recipients)}"
        tx.connection.exec_driver_sql(
            f"WITH RECURSIVE each(n) AS ({copies}) INSERT INTO messages (id, {rest}) "
            f"SELECT id || '-' || n, {rest} FROM each, messages WHERE seq = {seq}"
        )


async def add_tasks(world, captain, count):
    """Create a team with sixteen chains of tasks, of which the first half are completed."""

    def write(tx):
        team, leader = members.led_by(tx, captain.id)
        made = []
        for n in range(count):
            status = "completed" if n < count // 2 else "pending"
            task = tasks.Task(
                team=team.id,
                number=n + 1,
                position=n,
                title=f"Step {n}",
                status=status,
                created_at=0,
                changed_at=0,
            )
            transitions.create(tx, team, leader.actor, task, tasks.Texts(BODY), made[-16:-15])
            made.append(task)

    await captain.call("team_create", name="Large")
    await world.store.write(write)


def add_usage(tx, count):
    """Add `count` requests over 90 days by 1,000 sessions in 200 teams, one team after another."""
    step = 90 * DAY_MS // count
    amounts = "5000, 300, 20000, 0, 2000000, 0, 0, 0"
    owner = f"n * 1000 / {count}"
    keys = ", ".join(KEYS)
    sums = ", ".join(f"sum({name})" for name in AMOUNTS)
    slot = f"at - at % {SLOT_MS}"
    for statement in (
        "WITH RECURSIVE each(n) AS "
        f"(SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < {count}) "
        f"INSERT INTO usage_records SELECT n, {tx.now} - ({count} - n) * {step}, "
        f"'s' || ({owner} / 5 * 5 + n % 5), 'p/m' || (n % 3), 'step', 'shop', "
        f"'team-' || ({owner} / 5), 'a', 't' || (n / 200 % 25), {amounts}, NULL, 0 FROM each",
        f"INSERT INTO usage_totals SELECT 0, 0, {keys}, {sums} FROM usage_records GROUP BY {keys}",
        f"INSERT INTO usage_totals SELECT 1, {slot}, {keys}, {sums} FROM usage_records "
        f"GROUP BY {slot}, {keys}",
        f"INSERT INTO usage_totals SELECT 2, {slot}, '', '', 0, '', '', '', {sums} "
        f"FROM usage_records GROUP BY {slot}",
    ):
        tx.connection.exec_driver_sql(statement)


def add_history(tx, sessions, messages):
    """Add offline sessions of this machine and their mail, with the last ten of each unread."""

    def counting_to(count):
        return f"WITH RECURSIVE n(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < {count})"

    unread = f"n > {messages - 10 * sessions}"
    for statement in (
        f"{counting_to(sessions)} INSERT INTO sessions (id, role, machine, home, search_text, cwd, "
        "project, running, archived, gone, created_at, active_at) "
        f"SELECT 'old-' || (n - 1), 'session', '{tx.machine}', '/srv/dsh', '', "
        "'/srv/project-' || (n % 20), 'project-' || (n % 20), false, false, false, n, n FROM n",
        f"{counting_to(messages)} INSERT INTO messages (id, sender, recipient, channel, mode, "
        "wakes, resumes, passes_pause, status, delay, created_at, changed_at, body) "
        f"SELECT 'm-' || n, 'old-' || (n * 7 % {sessions}), 'old-' || (n % {sessions}), "
        f"'cross-session', 'followup', true, false, false, "
        f"CASE WHEN {unread} THEN 'pending' ELSE 'read' END, 'none', n, n, '{BODY}' FROM n",
        "INSERT INTO mailboxes SELECT id, 10 FROM sessions WHERE home = '/srv/dsh'",
    ):
        tx.connection.execute(text(statement))
