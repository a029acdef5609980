"""What `run` and `team end` publish, and how they exit."""

from contextlib import nullcontext

import pytest
from anyio import to_thread

from dsh_switchboard.admin.forges.remotes import Remotes
from dsh_switchboard.admin.forges.target import Target
from dsh_switchboard.entrypoints.cli import publishing, run_flow
from dsh_switchboard.entrypoints.cli.run_view import View
from dsh_switchboard.features.teams import runs
from tests.support.money import cap
from tests.support.teams import task

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def person(world, cli, git_alone, forge, shop, monkeypatch):
    """The command, on the machine that has the team's branch, with `origin` on the forge."""
    forge.host_copy_of(shop)
    machine = {"DSH_SWITCHBOARD_MACHINE": world.hub.settings.machine_name}
    cli.environment |= forge.environment | machine
    monkeypatch.setenv(*machine.popitem())
    return cli


async def test_a_team_is_ended_only_if_it_can_be_published_and_is_published_again(
    coders, forge, person
):
    crew = await coders(
        "ann", [task("ann", title="Add a"), task("ann", "t1", title="Add b")], goal="Sell more"
    )
    await crew.do("ann", "t1", {"a": "1"})
    await crew.until("t1", status="completed")

    forge.fail("GET", 403, "Not for you")
    denied = await person.beside("team", "end", "T", "--pr")
    assert denied.returncode == 1 and (await crew.details("t2"))["status"] != "cancelled"

    forge.fail("POST", 503, "Down")
    failed = await person.beside("team", "end", "T", "--pr")
    assert failed.returncode == 1 and f"switchboard team end {crew.id} --pr" in failed.stdout

    done = await person.beside("team", "end", crew.id, "--pr")
    (pull,) = forge.pulls
    assert done.returncode == 0 and forge.url_of(pull) in done.stdout and pull["draft"]
    assert "Add a | done" in pull["text"] and "Add b | cancelled" in pull["text"]
    assert "Sell more" in pull["text"] and forge.bare().git("show", f"{crew.branch}:a") == "1"


@pytest.mark.parametrize(
    ("ending", "has_ctrl_c", "is_pushed"),
    [("capped", False, True), ("capped", True, False), ("stopped", False, False)],
)
async def test_a_run_that_the_person_stops_is_not_published(
    world, fake_run, forge, person, monkeypatch, ending, has_ctrl_c, is_pushed
):
    await fake_run.launch("A", "B")
    await fake_run.do("t1", {"a": "1"})
    await fake_run.until("t1", status="completed")
    await cap(world, fake_run.id, 0)
    await world.store.write(runs.note_ending, fake_run.id, ending, None)
    order = (await fake_run.decide()).order
    target = Target(remote=Remotes(fake_run.shop.path, None).for_push)
    monkeypatch.setattr(run_flow, "launch", lambda *_, **__: has_ctrl_c)
    # The command runs on a thread here, and only the main one can handle signals.
    monkeypatch.setattr(publishing, "_interrupted_by_signals", nullcontext)

    outcome = await to_thread.run_sync(
        lambda: run_flow.carry_out(
            order.model_copy(update={"target": target}),
            View(to_stderr=False),
            run_flow.Manner(),
            waits_for_person=False,
        )
    )

    assert outcome.status == 1 and not outcome.has_failed_to_publish
    assert bool(forge.bare().git("branch", "--list", "switchboard/shop")) == is_pushed


def test_a_dry_run_shows_the_issue_and_the_remote_and_sends_nothing(runs, forge, monkeypatch):
    remote = forge.host_copy_of(runs.shop)
    forge.add_issue(12, "Raise the price", "It is too low.")
    runs.environment |= forge.environment
    monkeypatch.chdir(runs.shop.path)
    options = ("--patch", runs.patch, "--no-check", "--dry-run")

    shown = runs.cli.ok("run", "--issue", "#12", "--pr", *options)

    assert "> It is too low." in shown and "Push:   to origin" in shown and "PR:     into" in shown
    assert "What you commit to main meanwhile" in shown
    assert remote.git("branch", "--list", "switchboard*") == ""
    assert all(each.startswith("GET") for each in forge.requests)
    assert runs.cli.run("run", *options).returncode == 2
    assert runs.cli.run("run", "PLAN.md", "--label", "agents", *options).returncode == 2
