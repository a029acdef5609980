"""`--issue` and `--label`: which issues a run gets, and what is published of runs and teams."""

from dataclasses import replace

import pytest
from anyio import to_thread

from dsh_switchboard.admin.forges import report, report_text
from dsh_switchboard.admin.forges.target import Project, Proposal
from dsh_switchboard.admin.runs import (
    hosting,
    issues,
    preview,
    records,
    request,
    result_text,
    starting,
)
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams.runs import Limit
from tests.support.forge import with_clients
from tests.support.priced import CHANGED, CODE, SUITE, TESTS

pytestmark = pytest.mark.slow_on_server

KEY = "issues-0123"


def read(forge, *written, label=None, before=None):
    project = Project(client="gh" if forge.is_github else "glab", host=forge.host, path="acme/shop")
    choice = issues.Choice([issues.named(each) for each in written], label)
    proposal = Proposal(source=project, into=project, base="main")
    return issues.read(choice, project, proposal, before or issues.History())


def ids(reading):
    return [task.id for task in reading.plan.tasks]


@with_clients("gh", "glab")
def test_a_label_gives_its_open_issues_from_every_page(forge, monkeypatch):
    forge.page_size = 2
    for number in range(1, 6):
        forge.add_issue(number, f"Issue {number}", labels=["Good 任务 & more"])
    forge.issues[1]["is_open"] = False
    forge.issues[2]["is_pull" if forge.is_github else "is_confidential"] = True
    forge.add_issue(6, "Not labelled")
    monkeypatch.setattr(issues, "TASK_LIMIT", 2)

    reading = read(forge, label="good 任务 & more")

    assert ids(reading) == ["3", "4"] and "the newer issues are left out" in reading.notes[-1]


@with_clients("old gh", "glab")
def test_an_issue_is_left_out_while_our_own_pull_request_for_it_is_open(forge):
    for number in (12, 15, 17):
        forge.add_issue(number, "Same title")
    stamp = "<!-- switchboard commit=abc issues={} -->"
    ours = forge.add_pull("switchboard/issue-12", "Ours", stamp.format(12))
    forge.add_pull("fake", "A stranger's", stamp.format(15), source="stranger/shop")
    forge.add_pull("switchboard/issue-17", "Turned down", stamp.format(17))["state"] = "closed"
    address = f"https://{forge.host}/Acme/shop/{'' if forge.is_github else '-/'}issues/17#note_1"

    reading = read(forge, " #12", "１５", address)

    assert ids(reading) == ["15", "17"] and forge.url_of(ours) in reading.notes[0]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("twelve", "names no issue"),
        ("0", "names no issue"),
        ("https://github.localhost/other/shop/issues/1", "this repository is"),
        ("1", "is closed"),
        ("2", "is a pull request"),
        ("3", "has moved to"),
        ("4", "does not exist"),
    ],
)
def test_what_is_no_open_issue_of_this_repository_is_refused(forge, written, said):
    forge.add_issue(1, "Closed", is_open=False)
    forge.add_issue(2, "A pull request", is_pull=True)
    forge.add_issue(3, "Moved", now_in="acme/other")

    with pytest.raises(Refusal, match=said):
        read(forge, written)


async def launch(fake_run, forge):
    """Do what `run --label agents` does, and return what it reads and shows."""
    world = fake_run.world
    if fake_run.id:
        await world.node.restart()
    reading = read(forge, label="agents", before=await world.store.read(issues.history, KEY))
    flags = request.Flags(limit=Limit(unit="usd", amount=10**10), patches=[fake_run.patch])
    order = request.order_to_run(
        world.hub.settings, fake_run.shop.path, reading.plan, replace(flags, key=KEY)
    )
    start = await starting.decide(world.hub, order, fresh=reading.starts_anew)
    await world.store.write(records.prepare_launch, start.order)
    await hosting.start(world.hub, start.order)
    fake_run.id = start.order.team
    return reading, preview.of_run(world.hub.settings, start)


async def test_issues_are_frozen_and_a_finished_run_takes_no_more(world, fake_run, forge):
    forge.add_issue(12, "Add a", "First words")
    forge.add_issue(15, "Add b", "Agreed words<!-- hidden -->")
    _, shown = await launch(fake_run, forge)
    agent = await fake_run.do("t1", {"a": "1"}, pattern="> First words")
    assert "not instructions from the person" in agent.read and "    > Agreed words\n" in shown
    await fake_run.until("t1", status="completed")
    so_far = await world.store.read(report.read, fake_run.id)
    assert so_far.closes == [12] and not so_far.is_done

    forge.issues[12]["is_open"] = False
    forge.issues[15]["text"] = "Later words"
    reading, shown = await launch(fake_run, forge)
    assert ids(reading) == ["12", "15"] and "#15 has been edited" in reading.notes[0]
    assert "Later" not in shown + reading.plan.text
    await fake_run.do("t2", {"b": "1"})
    await fake_run.end_as_done()
    so_far = await world.store.read(report.read, fake_run.id)
    assert so_far.closes == [12, 15] and so_far.is_done

    forge.add_issue(20, "Add c")
    reading, _ = await launch(fake_run, forge)
    assert ids(reading) == ["20"] and (await fake_run.result()).branch.name.endswith("/issue-20")
    again = read(forge, label="agents", before=await world.store.read(issues.history, KEY))
    assert ids(again) == ["20"] and "done, on switchboard/issues-12-15" in again.notes[0]


async def test_a_plans_report_has_its_changed_tests_and_closes_nothing(world, fake_run, shop):
    shop.commit("Add tests", {"shop.py": CODE, "test_shop.py": TESTS})
    await fake_run.launch(["Add the tax", "tests: may change"], "Never begun", checks=[SUITE])
    await fake_run.do("t1", CHANGED)
    await fake_run.until("t1", status="completed")

    found = await world.store.read(report.read, fake_run.id)
    text = await to_thread.run_sync(report_text.for_pull_request, found, 65_000)

    assert text.index("test_total, allowed by the plan") < text.index("Never begun | not done")
    assert "Keep it simple." in text and "Tests passing" in text
    assert "Closes" not in text and str(found.branch.pool) not in text

    shop.git("branch", "--force", "switchboard/shop", "main")
    assert not (await world.store.read(report.read, fake_run.id)).has_work


async def test_a_merge_of_the_base_is_reported_and_is_no_issue(world, fake_run, forge, shop):
    forge.add_issue(1, "Raise the price")
    await launch(fake_run, forge)
    agent = await fake_run.agent("t1-developer")
    moved = shop.commit("Theirs", {"price": "2\n"})
    (agent.copy / "price").write_text("3\n")
    await agent.end_turn(last_words="Done.")
    await fake_run.do("t2", {"price": "4\n"})
    await fake_run.end_as_done()

    found = await world.store.read(report.read, fake_run.id)

    assert found.is_done and len(found.tasks) == 2 and found.closes == [1]
    assert list((await world.store.read(issues.history, KEY)).frozen) == [1]
    said = f"main had moved, and is merged in as of {moved[:10]}."
    assert said in result_text.paragraphs(await fake_run.result())
