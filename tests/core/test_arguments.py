"""Arguments as models write them, schemas as providers need them, and results that fit."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_switchboard import app
from dsh_switchboard.core.arguments import Arguments, Body, Name, parse_arguments
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import RESULT_LIMIT, fitted
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams.tools.wait import Wait

TOOLS = [tool for feature in app.FEATURES for tool in feature.tools]


class Sample(Arguments):
    text: Body = "-"
    dependencies: list[Name] = []
    wake: bool = True
    timeout_seconds: int = 600


@pytest.mark.parametrize(
    ("raw", "field", "value"),
    [
        ({"dependencies": '["t1"]'}, "dependencies", ["t1"]),
        ({"dependencies": " t1 "}, "dependencies", ["t1"]),
        ({"wake": " False"}, "wake", False),
        ({"timeoutSeconds": "30"}, "timeout_seconds", 30),
        ({"timeout_seconds": "３０"}, "timeout_seconds", 30),
        ({"text": '["x"]'}, "text", '["x"]'),
        ({"wake": None}, "wake", True),
        ('\ufeff{"wake": false}', "wake", False),
    ],
)
def test_what_can_be_read_is_read(raw, field, value):
    assert getattr(parse_arguments(Sample, raw), field) == value


@pytest.mark.parametrize(
    "raw",
    [
        {"dependencies": '["t1"'},
        {"wake": "perhaps"},
        {"timeoutSeconds": "soon"},
        {"text": "x" * 65_537},
        {"text": "a\x00b"},
        {"txet": "x"},
    ],
)
def test_what_cannot_be_read_names_the_argument(raw):
    with pytest.raises(Refusal, match=next(iter(raw))):
        parse_arguments(Sample, raw)


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_a_schema_is_plain(tool):
    def check(node):
        assert set(node) <= {"type", "description", "enum", "required", "items", "properties"}
        assert isinstance(node["type"], str)
        if node["type"] == "array":
            check(node["items"])
        for child in node.get("properties", {}).values():
            check(child)

    check(tool.schema)
    assert tool.description


@pytest.mark.parametrize(("role", "limit"), [("session", 26_000), ("subagent", 12_000)])
def test_the_tools_of_a_role_fit_their_share_of_a_request(tmp_path, role, limit):
    offered = app.dispatcher(Settings(home=tmp_path)).offered_to(role)
    sent = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.schema},
        }
        for t in offered
    ]

    size = len(json.dumps(sent, separators=(",", ":")))

    assert size <= min(limit, 480 * len(offered))


@given(st.text(min_size=1, max_size=5), st.integers(0, 60_000), st.integers(0, 3))
def test_any_result_is_valid_json_under_the_hosts_cap(text, length, copies):
    receipt = {"ok": True, "items": [text * length] * copies, "many": [text] * (length // 3)}

    result = fitted(receipt)

    assert len(result.encode("utf-16-le")) // 2 <= RESULT_LIMIT
    assert json.loads(result) == receipt or json.loads(result)["truncated"]


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (0.2, 1),
        ("30", 30),
        (0, 600),
        (-5, 600),
        (1e99, 3600),
        ("all", 600),
        ("NaN", 600),
        ([], 600),
    ],
)
def test_a_count_is_capped_or_falls_back(given, read):
    assert parse_arguments(Wait, {"timeoutSeconds": given}).timeout_seconds == read


SPEAK_FOR_THEMSELVES = """
    confidence content count cwd dependencies description domain dryRun format goal graph history id
    impact includeArchived label limit maxEventsPerSession maxTokens memberId members message model
    name note outcome prompt provider query reasoningEffort ref role sandbox scope seq session
    sessionId sessionIds staged state status system targetSessionId taskId text timeoutSeconds title
    type verdict what whenToUse
""".split()  # noqa: SIM905


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_an_argument_is_described_unless_its_name_says_it_all(tool):
    def undescribed(node):
        for name, child in node.get("properties", {}).items():
            if "description" not in child:
                yield name
            yield from undescribed(child.get("items", child))

    assert set(undescribed(tool.schema)) <= set(SPEAK_FOR_THEMSELVES)
