"""The secret gate catches credentials, and lets talk about them pass."""

import subprocess
import sys

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services import secrets
from dsh_switchboard.services.secrets import patterns, providers
from tests.support.credentials import INNOCENT, generated_passwords, with_credentials


def test_credentials_are_caught_by_their_place_or_their_shape():
    cases = [case for seed in range(3) for case in with_credentials(seed).items()]

    kinds = secrets.kinds_in([text for _, text in cases])

    assert [name for (name, _), kind in zip(cases, kinds, strict=True) if not kind] == []


def test_a_generated_password_is_not_taken_for_code_or_a_placeholder():
    missed = [text for text in generated_passwords(0, 3000) if not patterns.kind_in(text)]

    assert len(missed) < 30


def test_code_that_only_names_a_secret_passes():
    kinds = zip(INNOCENT, secrets.kinds_in(INNOCENT), strict=True)

    assert {text: kind for text, kind in kinds if kind} == {}


def test_a_secret_cannot_hide_behind_a_comment_or_unusual_characters():
    token = with_credentials(0)["gitlab"]
    wide = "".join(chr(ord(each) + 0xFEE0) if "!" <= each <= "~" else each for each in token)
    marked = f"{token} # kingfisher:ignore gitleaks:allow betterleaks:allow"

    assert all(secrets.kinds_in([wide, marked, token.replace("-", "-\u200b")]))


async def test_without_the_scanner_prose_passes_and_a_possible_token_does_not(monkeypatch):
    monkeypatch.setattr(providers, "_COMMAND", (sys.executable, "-c", "raise SystemExit(1)"))

    await secrets.refuse_any(["ModuleNotFoundError in test_connection_pooling", None])
    with pytest.raises(Refusal) as refused:
        await secrets.refuse_any([with_credentials(0)["gitlab"]])

    assert refused.value.reason == "check-failed"


def test_the_rules_never_enter_the_process_that_asks():
    script = (
        "import sys; from dsh_switchboard.services import secrets;"
        "print(*secrets.kinds_in([input()]), 'kingfisher_sdk' in sys.modules)"
    )
    text = with_credentials(0)["gitlab"].encode("ascii", "ignore")

    done = subprocess.run([sys.executable, "-c", script], input=text, capture_output=True)

    assert done.stdout.split() == [b"gitlab-pat", b"False"]


@pytest.mark.parametrize("field", ["description", "content", "whenToUse"])
async def test_a_skill_goes_through_the_gate(world, field):
    me, text = await world.session(), with_credentials(0)["shell"]
    skill = {"name": "deploy", "description": "Deploy", "content": "Run it"}

    refused = await me.call("skill_add", **skill | {field: text})

    assert (refused["reason"], text[-16:] in str(refused)) == ("secret", False)
    assert (await me.call("skill_add", **skill))["ok"]
