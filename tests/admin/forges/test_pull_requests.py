"""`--pr`, with the real `gh` and `glab`."""

import time

import pytest

from dsh_switchboard.admin.forges import api
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from tests.support.forge import with_clients
from tests.support.reports import BRANCH, Work
from tests.support.repositories import Repository


@pytest.fixture
def work(forge, tmp_path):
    shop = Repository(tmp_path / "shop")
    shop.commit("Start", {"price": "1\n"})
    forge.host_copy_of(shop)
    made = Work(shop)
    made.land()
    return made


@with_clients("gh", "old gh", "glab")
def test_one_pull_request_follows_the_run_between_draft_and_ready(forge, work):
    assert f"into main of {forge.host}/acme/shop" in work.check(pr=True).in_words()["PR"]

    url = work.publish(is_done=False)
    (pull,) = forge.pulls
    assert (pull["branch"], pull["base"], pull["draft"]) == (BRANCH, "main", True)
    assert work.said[-1] == f"Opened the draft pull request {forge.url_of(pull)}"

    pull["text"] = f"From a colleague.\r\n{pull['text']}\r\nTheir last word."
    work.land()
    assert work.publish(name="Draft: 商店 @all") == url == forge.url_of(pull)
    assert not pull["draft"] and pull["title"].replace("\u200b", "") == "Draft: 商店 @all"
    assert pull["text"].count("Task 1") == pull["text"].count("Task 2") == 1
    assert pull["text"].startswith("From a colleague.") and pull["text"].endswith("last word.")

    work.publish(is_done=False)
    assert forge.pulls == [pull] and pull["draft"]


@with_clients("old gh", "glab")
def test_a_fork_gets_the_branch_and_the_base_gets_the_pull_request(forge, work):
    fork = forge.host_copy_of(work.shop, "me/shop", remote="mine")
    fork.git("branch", "--delete", "--force", BRANCH)
    work.shop.git("config", "remote.pushDefault", "mine")
    strangers = forge.add_pull(BRANCH, "Theirs", "Untouched", source="stranger/shop")
    work.check(pr=True)

    work.publish()

    assert [each["source"] for each in forge.pulls] == ["stranger/shop", "me/shop"]
    assert strangers["text"] == "Untouched" and not forge.bare().git("branch", "--list", BRANCH)


@pytest.mark.parametrize(
    ("forge", "state"), [("old gh", "merged"), ("glab", "closed")], indirect=["forge"]
)
def test_a_settled_pull_request_gets_a_successor_only_for_new_work(forge, work, state):
    work.check(pr=True)
    url = work.publish()
    forge.pulls[0].update(state=state, commit="f" * 40)  # Somebody has added a commit there.
    forge.bare().git("branch", "--delete", "--force", BRANCH)

    assert work.publish() == url and f"is {state}, and nothing has landed" in work.said[0]
    assert not forge.bare().git("branch", "--list", BRANCH)

    work.land()
    assert work.publish() == forge.url_of(forge.pulls[1])


def test_where_there_are_no_drafts_the_title_says_so(forge, work):
    forge.has_drafts = False
    work.check(pr=True)

    titles = []
    for is_done in (False, True, False):
        work.publish(is_done=is_done)
        titles += [each["title"] for each in forge.pulls]

    assert titles == ["Draft: Shop", "Shop", "Draft: Shop"] and "has no drafts" in work.said[-1]


@with_clients("gh", "glab")
def test_what_would_fail_at_the_end_is_refused_at_the_start(forge, work):
    def refusal():
        with pytest.raises(Refusal) as refused:
            work.check(pr=True)
        return refused.value.reason, refused.value.message

    forge.token = "another"
    reason, message = refusal()
    assert reason == "forge-denied" and f"auth login --hostname {forge.host}" in message
    forge.token = "stand-in-login"
    forge.fail("GET .*shop$", 403, "Resource protected by SAML")
    reason, message = refusal()
    assert reason == "forge-denied" and "protected by SAML" in message
    forge.bare().git("branch", "--move", "main", "trunk")
    assert "has no branch main" in refusal()[1]
    forge.close()
    assert refusal()[0] == "forge-unreachable"


def test_a_missing_client_is_named(work, monkeypatch):
    monkeypatch.setattr(api, "own_program", lambda name: None)

    with pytest.raises(Refusal, match="gh is not installed") as refused:
        work.check(pr=True)

    assert refused.value.reason == "forge-client-missing"


@pytest.mark.parametrize(
    ("forge", "status", "prefix"),
    [("old gh", 403, "X_RateLimit"), ("glab", 429, "RateLimit")],
    indirect=["forge"],
)
def test_a_short_rate_limit_is_waited_for_and_a_long_one_is_dated(forge, status, prefix):
    client = api.Api("gh" if forge.is_github else "glab", forge.host)
    path = "repos/acme/shop" if forge.is_github else "projects/acme%2Fshop"
    forge.fail("GET", status, "Slow down", Retry_After=0)
    assert client.call("GET", path, "show it")["id"] == 1 and len(forge.requests) == 2

    headers = {f"{prefix}_Remaining": 0, f"{prefix}_Reset": int(time.time()) + 3600}
    forge.fail("GET", status, "API rate limit exceeded", **headers)
    with pytest.raises(Refusal, match=r"Try again after \d\d:\d\d") as refused:
        client.call("GET", path, "show it")

    assert refused.value.reason == "forge-rate-limited" and len(forge.requests) == 3


def test_a_rate_limit_that_never_ends_is_not_waited_for_for_ever(forge):
    forge.fail("GET", 429, "Slow down", times=9, Retry_After=0)

    with pytest.raises(Refusal, match="has a rate limit"):
        api.Api("gh", forge.host).call("GET", "repos/acme/shop", "show it")

    assert len(forge.requests) == 4


def test_after_a_failure_at_the_end_only_the_rest_is_done(forge, work):
    work.check(pr=True)
    forge.fail("POST", 502, "Bad gateway")
    with pytest.raises(SwitchboardError, match="Bad gateway"):
        work.publish()
    assert work.said == [f"Pushed {BRANCH} to origin."]

    url = work.publish()

    assert work.said == [f"origin has all of {BRANCH} already.", f"Opened the pull request {url}"]
