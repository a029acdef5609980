"""Upgrading gives each task that is under way its attempt, and each copy its owner."""

from contextlib import closing

from sqlalchemy import select

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams import branches, members, records
from dsh_switchboard.store import Store, Transaction
from dsh_switchboard.store.engine import dialect_for
from dsh_switchboard.store.tables import teams as tables
from tests.support.old_formats import fill_with_old_format

TEAM = "team-23047ac8"
# b's task is about to land, c's was sent back twice, and d has an offer. The member that handed in
# t6 has left, and the captain holds that task while it is merged.
MORE_ROWS = f"""
INSERT INTO members (team, key, name, session, kind, role, created_at, place, serving, turn_at,
        wait_until, prompt, offer, ports, copy_at, wants_copy)
    VALUES ('{TEAM}', 'b', 'b', 's-b', 'spawned', '', 1, 2, 1, 0, 0, '', NULL, 20020, NULL, 0),
        ('{TEAM}', 'c', 'c', 's-c', 'enlisted', '', 1, 3, 1, 0, 0, '', NULL, 20040, NULL, 1),
        ('{TEAM}', 'd', 'd', 's-d', 'spawned', '', 1, 4, 1, 0, 0, '', 5, 20060, 'head', 0);
INSERT INTO tasks (team, number, title, assignee, status, blockers, fingerprint, declined,
        created_at, changed_at, position, stage, failures)
    VALUES ('{TEAM}', 3, '', 'b', 'in_progress', 0, '', '[]', 1, 2, 2, 'merging', 0),
        ('{TEAM}', 4, '', 'c', 'in_progress', 0, '', '[]', 1, 2, 3, NULL, 2),
        ('{TEAM}', 5, '', '', 'pending', 0, '', '[]', 1, 2, 4, NULL, 0),
        ('{TEAM}', 6, '', 'captain', 'in_progress', 0, '', '[]', 1, 2, 5, 'merging', 0);
INSERT INTO submissions
    VALUES ('{TEAM}', 3, 1, 'laptop', '/pool/2-b/work', 'c3', 'base', NULL, '[]', '[]', ''),
        ('{TEAM}', 4, 2, 'laptop', '/pool/3-c/work', 'c4', 'base', NULL, '["x"]', '[]', ''),
        ('{TEAM}', 6, 1, 'laptop', '/pool/5-gone/work', 'c6', 'base', NULL, '[]', '[]', '');
INSERT INTO task_history (team, task, at, event, actor, assignee)
    VALUES ('{TEAM}', 4, 1, 'check-failed', 'Switchboard', 'c'),
        ('{TEAM}', 4, 1, 'submitted', 'c', 'c'),
        ('{TEAM}', 4, 2, 'merge-failed', 'Switchboard', 'c'),
        ('{TEAM}', 6, 1, 'submitted', 'gone', 'gone'),
        ('{TEAM}', 6, 2, 'claimed', 'person', 'captain');
UPDATE branches SET landing_task = 3, landing_attempt = 1, landing_commit = 'candidate';
"""


def test_a_team_in_the_middle_of_its_work_keeps_its_place(database_url, tmp_path):
    with closing(dialect_for(Settings(home=tmp_path, db=database_url))) as dialect:
        fill_with_old_format(dialect, "0012", MORE_ROWS, tmp_path / "old.db")

        Store(dialect).upgrade(tmp_path)

        with dialect.reading() as connection:
            tx = Transaction(connection, dialect)

            def rows(table, *names):
                return {tuple(row) for row in tx.execute(select(*(table.c[n] for n in names)))}

            assert rows(tables.attempts, "task", "number", "member", "is_offer", "outcome") == {
                (1, 1, "a", False, "completed"),
                (2, 1, "a", False, None),
                (3, 1, "b", False, None),
                (4, 2, "c", False, "merge-failed"),
                (4, 3, "c", False, None),
                (5, 1, "d", True, None),
                (6, 1, "gone", False, None),
            }
            names = ("member", "ports", "ready_at", "is_wanted", "task", "attempt")
            assert rows(tables.copies, *names) == {
                ("captain", None, None, False, None, None),
                ("a", None, None, False, 2, 1),
                ("b", 20020, None, False, 3, 1),
                ("c", 20040, None, True, 4, 3),
                ("d", 20060, "head", False, None, None),
            }
            assert (4, 2, "c4") in rows(tables.submissions, "task", "attempt", "commit")
            assert branches.reservation(tx, TEAM) == branches.Reservation(3, 1, "candidate")
            team = records.get(tx, TEAM)
            parents = {key: each.parent for key, each in members.of_team(tx, team).items()}
            assert team.captain.startswith("session-")
            assert (parents["b"], parents["c"]) == (team.captain, None)
