"""Upgrading from format 0010 keeps each team's budget, and gives its members their accounts."""

from contextlib import closing

from sqlalchemy import select

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.money import budgets, totals
from dsh_switchboard.store import Store, Transaction
from dsh_switchboard.store.engine import dialect_for
from dsh_switchboard.store.tables import usage
from tests.support.old_formats import fill_with_old_format

TEAM, MEMBER = "team-23047ac8", "ed5fd0d9-decc-4fbc-85d6-87e936209185"
# A member's subagent, a removed member, and an ended import that names the same member's session.
MORE_ROWS = f"""
INSERT INTO team_usage VALUES
    ('{TEAM}', 'child', 'scripted/deepseek-flash', '{MEMBER}', 30, 1),
    ('{TEAM}', 'removed', 'a/b', 'removed', 7, 2);
INSERT INTO teams
    (id, name, goal, captain, created_at, ended_at, next_task, counts, imported, label)
    VALUES ('old', 'Old', '', 'nobody', 1, 2, 1, '{{}}', 0, 'Old');
INSERT INTO members
    (team, key, name, session, kind, role, created_at, place, serving, turn_at, wait_until, prompt)
    VALUES ('old', 'x', 'x', '{MEMBER}', 'spawned', '', 1, 1, 0, 0, 0, ''),
        ('old', 'y', 'y', 'spawned', 'spawned', '', 1, 2, 0, 0, 0, ''),
        ('old', 'z', 'z', 'enlisted', 'enlisted', '', 1, 3, 0, 0, 0, '');
"""


def test_a_running_budget_and_every_share_of_it_survive(database_url, tmp_path):
    with closing(dialect_for(Settings(home=tmp_path, db=database_url))) as dialect:
        fill_with_old_format(dialect, "0010", MORE_ROWS, tmp_path / "old.db")

        Store(dialect).upgrade(tmp_path)

        with dialect.reading() as connection:
            tx = Transaction(connection, dialect)
            assert budgets.of(tx, TEAM) == budgets.Budget(TEAM, "Team", 5000, 157, 1798236812708)
            assert budgets.of(tx, "old") == budgets.Budget("old", "Old", None, 0, 0)
            shares = {each.member: each.tokens for each in budgets.shares(tx, TEAM)}
            assert shares == {MEMBER: 150, "removed": 7}
            assert totals.total(tx).tokens == totals.total(tx, team=TEAM).tokens == 120
            has_work = {row["team"]: row["has_work"] for row in tx.rows(select(usage.budgets))}
            assert has_work == {TEAM: True, "old": False}
            assert {tuple(row)[1:] for row in tx.execute(select(usage.accounts))} == {
                (TEAM, "captain", False, True, "", 0),
                (TEAM, "a", True, True, "t2", 1),
                ("old", "y", True, False, "", 0),
            }
