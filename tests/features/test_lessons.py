"""The gates, search and fitness."""

import json
import logging
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.lessons import index, matching, records
from dsh_switchboard.features.lessons.tokens import tokens
from dsh_switchboard.services import secrets
from dsh_switchboard.store import Store, Transaction
from dsh_switchboard.store.engine import dialect_for
from dsh_switchboard.store.tables import metadata

KEY = "sk-proj-" + "A1b2" * 8


@pytest.fixture
async def author(world):
    session = await world.session()
    session.state.append("tool/result", "It failed")
    return session


async def submit(session, when, **more):
    lesson = {"type": "fix", "when": when, "worked": "-", "failed": "-", "why": "-"}
    return await session.call("plasmid_submit", **lesson | {"evidence": [f"{session.id}:0"]} | more)


async def found(session, query=None, **filters):
    results = (await session.call("plasmid_search", query=query, **filters))["results"]
    return [(each["id"], each.get("relevance")) for each in results]


async def test_a_lesson_is_stored_with_proof_and_keeps_its_versions(author, cli):
    first = await submit(author, "pip fails offline")
    second = await submit(author, "pip fails behind a proxy", updateOf="p-1")

    assert first == {
        "ok": True,
        "accepted": True,
        "id": "P-001",
        "status": "active",
        "version": 1,
        "updated": False,
    }
    assert (second["id"], second["version"], second["updated"]) == ("P-001", 2, True)
    entry = (await author.call("plasmid_get", id="P-001"))["entry"]
    assert (entry["evidence"], entry["proofs"][0]["type"]) == ([f"{author.id}:0"], "tool/result")
    assert (await found(author, "offline"), await found(author, "proxy")) == ([], [("P-001", 1)])
    assert json.loads(cli.ok("lessons", "export"))[0]["earlierVersions"][0]["when"].endswith(
        "offline"
    )


async def test_the_gates_come_in_order(author):
    await submit(author, "one two three")
    wrong = {"confidence": "sure", "evidence": [f"{author.id}:999"], "why": KEY}

    for gate in ("format", "evidence", "secret", "dedup"):
        refused = await submit(author, "one two three", **wrong)
        assert (refused["accepted"], refused["gate"]) == (False, gate)
        wrong = dict(list(wrong.items())[1:])
    assert (refused["existingId"], refused["similarity"]) == ("P-001", 1)


@pytest.mark.parametrize(
    "text",
    [
        f"密钥是{KEY}请保管",
        "AKIA" + "A1" * 8,
        "ghp_" + "a" * 36,
        "-----BEGIN RSA PRIVATE KEY-----",
        "密码：hunter2hunter",
        'API_KEY="0123456789abcdef"',
        "postgresql://me:opensesame@db/shop",
    ],
)
def test_secrets_are_recognized(text):
    assert secrets.kinds_in([text]) != [None]


@pytest.mark.parametrize(
    "text",
    [
        "token: expired",
        "the task-runner-configuration-file",
        "password=$DB_PASSWORD_2",
        "token: 128000000",
    ],
)
def test_talk_about_secrets_is_not_one(text):
    assert secrets.kinds_in([text]) == [None]


async def test_a_refused_secret_is_in_no_receipt_log_or_table(world, author, caplog):
    caplog.set_level(logging.DEBUG, "dsh_switchboard")
    await submit(author, "clean")

    receipts = [
        await submit(author, "x", **{name: KEY}) for name in ("why", "scope", "updateOf", "type")
    ]
    receipts.append(await submit(author, "x", evidence=[f"{KEY}:1"]))
    receipts.append(await author.call("plasmid_report", id="P-001", outcome="failed", note=KEY))
    receipts.append(await author.call("gap_report", what=KEY, why="-", evidence=f"{author.id}:0"))

    def dump(tx):
        return [tx.execute(select(table)).all() for table in metadata.sorted_tables]

    assert not any(receipt["ok"] for receipt in receipts)
    assert KEY[8:] not in str([receipts, caplog.text, await world.store.read(dump)])


async def test_search_ranks_by_phrase_then_words_then_fitness_in_either_language(author):
    for when in (
        "数据库连接超时 alpha beta",
        "超时以后才能连接 gamma",
        "只是超时 delta",
        "Connection TIMEOUT",
    ):
        await submit(author, when)

    assert await found(author, "连接超时") == [("P-001", 1), ("P-002", 0.47), ("P-003", 0.23)]
    assert await found(author, "库") == [("P-001", 1)]
    assert await found(author, "ｔｉｍｅｏｕｔ connection") == [("P-004", 0.7)]
    assert await found(author, "?!") == []
    await author.call("plasmid_report", id="P-003", outcome="worked")
    assert [id_ for id_, _ in await found(author, "超时")] == ["P-003", "P-001", "P-002"]
    assert (await author.call("plasmid_get", id="P-004"))["entry"]["fitness"]["seen"] == 1


async def test_each_session_counts_once_and_demotion_takes_three(world, author):
    await submit(author, "dubious")
    others = [await world.session() for _ in range(3)]

    async def report(session, outcome):
        receipt = await session.call("plasmid_report", id="P-001", outcome=outcome)
        return receipt["score"], receipt["recentWindow"], receipt["status"]

    assert [await report(others[0], "failed") for _ in range(3)] == [(0, 1, "active")] * 3
    await report(others[1], "failed")
    assert await report(others[2], "failed") == (0, 3, "idea")
    assert await found(author, status="active") == []
    assert await report(others[0], "worked") == (0.33, 3, "active")
    assert records.hundredths(1, 8) == 13


async def test_gaps_are_searched_and_only_a_person_closes_or_deletes(author, cli):
    gap = {"what": "No linter", "why": "Slow", "impact": "审查", "evidence": [f"{author.id}:0"]}

    assert (await author.call("gap_report", **gap))["id"] == "G-001"
    assert (await author.call("gap_report", **gap))["existingWhat"] == "No linter"
    assert (await author.call("plasmid_report", id="G-001", outcome="worked"))[
        "reason"
    ] == "not-a-fix"
    assert (await submit(author, "x", updateOf="G-001"))["gate"] == "format"
    cli.ok("lessons", "close", "g1", "--as", "rejected")
    assert await found(author, "审查", status="rejected", type="gap") == [("G-001", 1)]
    assert "No linter" in cli.ok("lessons", "show", "G-001")
    cli.ok("lessons", "delete", "G-001")
    assert cli.json("lessons", "list") == []
    assert (await author.call("gap_report", **gap))["id"] == "G-002"


@pytest.fixture(scope="module")
def dialect(tmp_path_factory):
    home = tmp_path_factory.mktemp("lessons")
    opened = dialect_for(Settings(home=home))
    Store(opened).upgrade(home)
    yield opened
    opened.close()


texts = st.lists(st.sampled_from([*"abcdefg", "数据", "据库", "库", "连接超时"]), min_size=1).map(
    " ".join
)


@settings(max_examples=150)
@given(st.lists(texts, max_size=12), texts, st.sampled_from(["fix", "gap"]))
def test_dedup_agrees_with_brute_force(dialect, stored, new, kind):
    def jaccard(text):
        return Fraction(len(tokens(text) & tokens(new)), len(tokens(text) | tokens(new)))

    rest = {"confidence": "", "scope": "", "source": "", "created_at": 0, "updated_at": 0}
    with pytest.MonkeyPatch.context() as patch, dialect.writing() as connection:
        patch.setattr(index, "BLOCK", 4)
        tx = Transaction(connection, dialect)
        records.add(
            tx,
            [
                records.Lesson(type=kind, status="open", texts={"": t}, evidence=[], **rest)
                for t in stored
            ],
        )
        twin = matching.closest_twin(tx, kind, new)
        connection.rollback()

    best = max(map(jaccard, stored), default=0)
    if best >= matching.THRESHOLDS[kind]:
        assert twin[1] == jaccard(twin[0].text) == best
    else:
        assert twin is None
