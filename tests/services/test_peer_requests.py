"""Counting Codex's requests from its hook and its transcript, and naming the clients' failures."""

import json

import pytest

from dsh_switchboard.services.peers import failures, transcripts
from dsh_switchboard.services.peers.tally import Tally

USAGE = {"input_tokens": 1000, "cached_input_tokens": 800, "output_tokens": 10}


def hook(**said):
    return transcripts.of_codex_hook({"model": "m", "request_id": "r", "attempt_number": 1} | said)


def test_a_request_that_both_report_counts_once_and_only_a_cut_off_one_is_estimated(tmp_path):
    record = {"response_id": "a", "model": "m", "usage": USAGE}
    line = {"timestamp": "2026-01-01T00:00:00Z", "type": "token_usage_record", "payload": record}
    (tmp_path / "log").write_text(json.dumps(line) + "\n")
    first = Tally({})
    (counted,) = first.add(hook(status="completed", response_id="a", token_usage=USAGE), 0)
    later = Tally(json.loads(json.dumps(first.saved)))

    (cut_off,) = later.add(
        [
            *transcripts.read(tmp_path / "log", 0)[0],
            *hook(status="failed", error="unexpected status 529: timeout"),
            *hook(status="failed", error="stream disconnected: error sending request"),
            *hook(status="failed", error="stream disconnected before completion"),
        ],
        0,
    )

    assert (counted.tokens.total, counted.estimated) == (1010, False)
    assert (cut_off.tokens.input, cut_off.tokens.cache_read, cut_off.estimated) == (210, 800, True)


def test_codexs_fast_mode_marks_the_requests_that_follow(tmp_path):
    chosen = {"type": "thread_settings_applied", "thread_settings": {"service_tier": "priority"}}
    line = {"timestamp": "2026-01-01T00:00:00Z", "type": "event_msg", "payload": chosen}
    (tmp_path / "log").write_text(json.dumps(line) + "\n")
    entries = transcripts.read(tmp_path / "log", 0)[0]
    for id_ in "ab":
        entries += hook(status="completed", response_id=id_, token_usage=USAGE)

    assert [each.is_fast for each in Tally({}).add(entries, 0)] == [True, True]


@pytest.mark.parametrize(
    ("kind", "message", "may_pass"),
    [
        ("unknown", "API Error: 402 Pay up", True),
        ("unknown", "API Error: API returned an empty or malformed response (HTTP 200)", True),
        ("internal_server_error", "We’re currently experiencing high demand", True),
        ("usage_limit_exceeded", "You have hit your limit", True),
        ("other", "stream disconnected before completion", True),
        ("unknown", "API Error: 400 timeout must be a number", False),
        ({"http_connection_failed": {}}, "unexpected status 401 Unauthorized", False),
        ("authentication_failed", "Not logged in", False),
    ],
)
def test_an_outage_is_told_from_a_lasting_failure(kind, message, may_pass):
    assert failures.may_be_temporary(failures.code_of(kind, message)) == may_pass
