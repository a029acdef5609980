"""A question's asker always hears: an answer, the closing words, or why there will be none."""

import anyio
import pytest

from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services.mail import unanswered
from tests.entrypoints.test_board_views import read
from tests.support.teams import task


async def ask(asker, recipient, **more):
    more = more or {"expectReply": True}
    return await asker.call(
        "session_send", targetSessionId=recipient.id, text="Which port?", **more
    )


@pytest.fixture
async def pair(world):
    return await world.session("Asker"), await world.session("Knower")


async def test_closing_words_go_to_the_asker_once_and_are_marked(world, pair, cli):
    asker, knower = pair
    first, _ = await ask(asker, knower), await ask(asker, knower)
    await knower.end_turn(last_words="Something else")
    assert len((await asker.call("message_status"))["openQuestions"]) == 2
    assert first["messageId"] in cli.ok("status") and "open question" in await read(world)

    assert f"inReplyTo {first['messageId']}" in (await knower.step())[0]
    await knower.end_turn(last_words="It is 8080.")
    await knower.end_turn(last_words="Later words")

    (answer,) = asker.inbox
    assert "It is 8080." in answer and "closing words" in answer.splitlines()[0]
    assert "openQuestions" not in await asker.call("message_status")


async def test_a_reply_closes_the_question_and_is_the_waiting_calls_result(world, pair):
    asker, knower = pair
    await knower.call("claim_domain", domain="api")

    async def answer():
        await world.eventually(lambda: knower.inbox)
        asked = (await knower.step())[0].partition("inReplyTo ")[2].partition(".")[0]
        await knower.call("session_send", targetSessionId=asker.id, text="Unrelated")
        await knower.call("session_send", targetSessionId=asker.id, text="8080", inReplyTo=asked)
        await knower.end_turn(last_words="I have answered.")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(answer)
        receipt = await asker.call("send_to_domain", target="api", message="?", waitSeconds=50)

    assert list(receipt)[:2] == ["ok", "batch"]
    assert receipt["question"] == "answered" and "\n8080\n" in receipt["answer"]["text"]
    await world.eventually(lambda: asker.inbox)
    assert ["Unrelated" in text for text in await asker.turn()] == [True]


@pytest.mark.parametrize("size", [2, 3])
async def test_sessions_that_wait_for_each_other_are_all_told_at_once(world, size):
    ring, receipts = [await world.session() for _ in range(size)], []

    async def wait(n):
        receipts.append(await ask(ring[n], ring[n - 1], waitSeconds=600))

    async with anyio.create_task_group() as tasks:
        for n in range(size):
            tasks.start_soon(wait, n)

    assert ["waiting for each other" in each["note"] for each in receipts] == [True] * size


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        ({"outcome": "error", "error": "No key"}, "ended in error: No key"),
        ({"outcome": "stopped"}, "the person stopped"),
        ({}, "without a word"),
    ],
)
async def test_a_turn_that_ends_badly_is_reported(pair, ending, why):
    asker, knower = pair
    await ask(asker, knower)
    await knower.step()

    await knower.end_turn(**ending)

    assert [(why in each.text, each.wakes) for each in asker.state.inbox] == [(True, True)]


async def test_a_question_that_is_withdrawn_or_cut_off_is_reported(world, pair, pass_time):
    asker, knower = pair
    await ask(asker, knower)
    await knower.step()
    await knower.unload()
    mine, others = await ask(asker, knower, waitSeconds=600), await ask(asker, knower)
    assert "Not waiting" in mine["note"]

    await asker.call("withdraw_domain_message", id=mine["messageId"])
    await world.as_person("withdraw_domain_message", id=others["messageId"])
    await pass_time(unanswered.GRACE_MS + 1000)

    await world.eventually(lambda: "was cut off" in "".join(asker.inbox))
    told = [text for text in asker.inbox if "will get no answer" in text]
    assert len(told) == 2 and others["messageId"] in "".join(told)


async def test_a_reply_must_be_to_the_callers_own_mail_and_go_to_its_sender(world, pair):
    (asker, knower), third = pair, await world.session()
    asked = (await ask(asker, knower))["messageId"]

    assert (await ask(third, asker, inReplyTo=asked))["reason"] == "not-owner"
    assert (await ask(knower, third, inReplyTo=asked))["reason"] == "invalid-argument"
    assert (await ask(knower, asker, inReplyTo="m-none"))["reason"] == "not-found"


async def test_the_loop_breaker_stops_questions_that_only_closing_words_answer(pair):
    asker, knower = pair
    for lap in range(20):
        if "only been answering" in (await ask(asker, knower)).get("note", ""):
            break
        await knower.step()
        await knower.end_turn(last_words=f"Lap {lap}", work=knower.state.work)
        await asker.turn()

    assert (lap, knower.inbox) == (8, [])


async def test_mail_to_all_wakes_only_members_with_work(world, team):
    crew = await team("a b", [task("a")])
    await crew.take("a")
    await crew["a"].end_turn()

    sent = await crew.captain.call("team_send_message", to="*", text="Use port 8080")
    await world.settle()

    assert [each["to"] for each in sent["recipients"]] == ["a", "b"]
    assert [crew[name].state.running for name in "ab"] == [True, False]
    await crew.captain.call("team_create_task", **task("b"))
    await crew.schedule()
    assert "Use port 8080" in "".join(await crew["b"].step())


async def test_an_ended_teams_member_is_not_started_by_an_answer(world, team):
    crew, knower = await team("a", [task("a")]), await world.session()
    await crew.take("a")
    await ask(crew["a"], knower)
    await knower.step()
    await crew.captain.call("team_delete")

    await knower.end_turn(last_words="8080")

    assert (crew["a"].inbox, crew["a"].state.running) == ([], False)


async def test_the_loop_breaker_stops_questions_that_only_fail(pair):
    asker, knower = pair
    notes = []
    for _ in range(9):
        notes.append((await ask(asker, knower)).get("note"))
        await knower.step()
        await knower.end_turn("error", error="No key")
        await asker.turn()

    assert notes[:8] == [None] * 8 and "only been answering" in notes[8]


async def test_a_stop_on_either_side_ends_the_question_and_restarts_nobody(world, pair):
    asker, knower = pair
    await ask(asker, knower)
    await knower.step()
    await asker.end_turn("stopped")
    await knower.end_turn(last_words="8080")
    assert asker.inbox == []

    await ask(asker, knower)
    await knower.end_turn("stopped")
    await world.eventually(lambda: "before it read the question" in "".join(asker.inbox))


async def test_the_words_of_an_earlier_turn_are_no_answer(world, pair):
    asker, knower = pair
    late = TurnEnded(session_id=knower.id, outcome="completed", last_words="Earlier", at=1)
    await ask(asker, knower)
    await knower.step()

    world.dsh.emit(late)
    await knower.end_turn(last_words="8080")

    assert ["8080" in text for text in asker.inbox] == [True]


async def test_a_reply_that_is_withdrawn_opens_the_question_again(pair):
    asker, knower = pair
    asked = (await ask(asker, knower))["messageId"]
    await knower.step()
    await asker.unload()

    reply = await ask(knower, asker, inReplyTo=asked)
    await knower.call("withdraw_domain_message", id=reply["messageId"])

    assert (await knower.call("message_status", id=asked))["messages"][0]["question"] == "open"
