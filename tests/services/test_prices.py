"""Which listing a model's id is priced by."""

import pytest

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents.delegation.rights import why_dearer
from dsh_switchboard.services.money import model_catalog, prices


@pytest.mark.parametrize(
    ("route", "listing"),
    [
        ("gateway/anthropic/claude-opus-4.6-fast", "anthropic/claude-opus-4.6-fast"),
        ("anthropic/Claude-Opus-4-6-fast", "anthropic/claude-opus-4.6-fast"),
        ("gateway/anthropic/claude-opus-4.6", "claude-opus-4-6"),
        ("gateway/claude-opus-4-6-20260205", "claude-opus-4-6"),
        ("gateway/claude-opus-4-6@20260205", "claude-opus-4-6"),
        ("gateway/claude-opus-4-6-latest", "claude-opus-4-6"),
        ("gateway/claude-opus-4-6-v2", "claude-opus-4-6"),
        ("gateway/deepseek/deepseek-chat-v3.1", "deepseek/deepseek-chat-v3.1"),
        ("openai/ft:gpt-4o-2024-08-06:acme::b7x", "ft:gpt-4o"),
        (
            "bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "regional.anthropic.claude-sonnet-4-5-20250929-v1:0",
        ),
    ],
)
def test_the_most_exact_listing_wins(route, listing):
    assert model_catalog.find(route).id == listing


@pytest.mark.parametrize(
    "route",
    [
        "gateway/anthropic/claude-opus-4.6-turbo",
        "anthropic/claude-opus-4-6-20260205-max",
        "gateway/claude-opus-4.6-极速",
        "deepseek/deepseek-v4-flash-ultra",
    ],
)
def test_an_id_with_a_word_that_no_listing_has_has_no_price(tmp_path, route):
    assert prices.of(Settings(home=tmp_path), route) is None


def test_a_change_to_the_fast_variant_is_asked_about(tmp_path):
    usual, fast = (
        Route(provider="gateway", model=f"anthropic/claude-opus-4.6{end}") for end in ("", "-fast")
    )

    assert "dearer; for a million tokens, $30 in" in why_dearer(
        Settings(home=tmp_path), usual, fast
    )
