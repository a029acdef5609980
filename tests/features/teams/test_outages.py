"""A provider that fails for a while."""

import pytest

from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.features.teams.notices.outbox import BATCH_MS
from dsh_switchboard.features.teams.scheduler import outages
from dsh_switchboard.host.sessions import TurnEnded
from tests.support.teams import task


async def fail(session):
    await session.step()
    await session.end_turn("error", error="503 busy", error_code="SERVER")


async def test_an_error_is_no_pass_and_each_retry_waits_longer(team, pass_time, monkeypatch):
    monkeypatch.setattr(outages, "FIRST_RETRY_MS", 100_000)
    crew = await team("a", [task()])

    for wait in (100_000, 200_000):
        await fail(crew["a"])
        await pass_time(wait - 50_000)
        await crew.schedule()
        assert (await crew.causes(), crew["a"].inbox) == ({"t1": "outage"}, [])
        await pass_time(50_000)
        await crew.schedule()

    assert "provider failed" in (await crew["a"].step())[0]
    assert (await crew["a"].call("team_update_task", taskId="t1", status="completed"))["ok"]


async def test_when_retries_run_out_the_captains_next_turn_starts_them(
    team, pass_time, monkeypatch, cli
):
    monkeypatch.setattr(outages, "RETRIES", 0)
    crew = await team("a b", [task("a"), task("b")])
    for name in "ab":
        await fail(crew[name])
    for ms in (HOUR_MS, BATCH_MS):
        await pass_time(ms)
        await crew.schedule()
    assert (crew["a"].inbox, cli.ok("status").count("503 busy")) == ([], 1)

    (told,) = await crew.captain.turn()

    assert told.count("503 busy") == 1
    assert [await crew.take(name) for name in "ab"] == ["t1", "t2"]
    assert [row["action"] for row in cli.json("audit")] == ["outage"]


async def test_the_turn_that_was_to_bring_the_captain_news_is_retried_too(team, pass_time):
    crew = await team("a", [task("a")])
    await crew.finish("a")
    await pass_time(BATCH_MS)
    await crew.schedule()

    await fail(crew.captain)
    await pass_time(outages.FIRST_RETRY_MS)
    await crew.schedule()

    assert "provider failed" in (await crew.captain.turn())[0]
    await fail(crew.captain)  # This turn is the person's own.
    await pass_time(HOUR_MS)
    await crew.schedule()
    assert crew.captain.inbox == []


async def test_an_error_that_will_not_pass_gives_the_offer_to_another(team, cli):
    crew = await team("a b", [task()])

    await crew["a"].step()
    await crew["a"].end_turn("error", error="401", error_code="AUTH")

    assert await crew.take("b") == "t1"
    assert "passed" not in cli.ok("task", "show", "T", "t1")


@pytest.mark.parametrize(
    ("code", "error", "is_retried"),
    [
        ("STREAM_CLOSED", "DeepSeek Messages stream ended before message_stop", True),
        ("EMPTY_RESPONSE", "DeepSeek Messages returned no content", True),
        ("MALFORMED_RESPONSE", "DeepSeek Messages SSE contains invalid JSON", True),
        ("HTTP_408", "DeepSeek Messages request failed (408)", True),
        ("HTTP_404", "No such model. Try again with another.", False),
        ("PI_AI_ERROR", '408: {"message":"Not now"}', True),
        ("PI_AI_ERROR", "OpenAI API error (409): Conflict", True),
        ("PI_AI_ERROR", '404: {"message":"The model is unavailable"}', False),
        ("PI_AI_ERROR", '{"type":"error","error":{"type":"overloaded_error"}}', True),
        ("PI_AI_ERROR", '{"type":"error","error":{"type":"api_error"}}', True),
        ("PI_AI_ERROR", "Error Code server_error: Something went wrong", True),
        ("PI_AI_ERROR", "Provider finish_reason: insufficient_system_resource", True),
        ("PI_AI_ERROR", "服务器繁忙", True),
        ("PI_AI_ERROR", "Provider finish_reason: content_filter", False),
        ("PI_AI_ERROR", "The model refused to complete the request", False),
        ("CONTEXT_WINDOW_EXCEEDED", "The prompt is over capacity by 402 tokens", False),
        ("AUTH", "401: Try again later", False),
        (None, "API Error: 529", True),
    ],
)
def test_only_a_failure_that_can_pass_is_an_outage(code, error, is_retried):
    event = TurnEnded(session_id="a", outcome="error", error=error, error_code=code)

    assert outages.may_be_temporary(event) == is_retried
