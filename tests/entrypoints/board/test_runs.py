"""A run's page, its review and its file, in a browser."""

import pytest
from anyio import to_thread
from axe_playwright_python.async_playwright import Axe

from dsh_switchboard.admin.runs import timeline
from dsh_switchboard.core.clock import HOUR_MS, MINUTE_MS
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from tests.features.test_lessons import KEY
from tests.support.board import MARKUP
from tests.support.money import MILLION
from tests.support.priced import CHANGED, CODE, SUITE, TESTS, TOTAL

pytestmark = pytest.mark.slow_on_server


@pytest.fixture
def shop(shop):
    shop.commit("Add tests", {"shop.py": CODE, "test_shop.py": TESTS})
    return shop


@pytest.fixture
async def night(fake_run, spend):
    """A run in which two tasks have landed, one with a changed test, and one has failed."""
    await fake_run.launch("Greet", "Add the tax", "Convert", "Print", checks=[SUITE], usd=5)
    await spend(await fake_run.do("t1", {"文档 b.html": MARKUP}), MILLION)
    await fake_run.do("t2", CHANGED)
    judge = await fake_run.agent("review-t2")
    await judge.call("team_review_task", taskId="t2", verdict="approve", notes="As planned.")
    agent = await fake_run.agent("t3-developer")
    await agent.call("task_report", outcome="failed", reason=f"No rates in {agent.copy}/rates.")
    assert (await fake_run.standstill()).state == "failed"
    return fake_run


async def tells_the_night(phone):
    assert await phone.text("landed") == "t1 Greet t2 Add the tax"
    not_landed = await phone.text("not-landed")
    assert "failed t3 Convert It could not be done. No rates in" in not_landed
    assert "blocked t4 Print" in not_landed
    changed = await phone.text("changed-tests")
    assert changed.startswith(f"t2 Add the tax: {TOTAL}, allowed by review-t2. An old test may")
    assert await phone.text("spent") == "$1.00 of $5.00"


async def is_sound(phone):
    assert await phone.page.locator("img, b").count() == 0
    found = await Axe().run(phone.page)
    assert not found.violations_count, found.generate_report()


async def test_the_page_says_what_landed_and_the_review_leads_with_changed_tests(night, phone):
    await phone.open("team", team="Shop")
    await tells_the_night(phone)
    assert await phone.is_on_first_screen("need:t3")
    await is_sound(phone)

    await phone.follow("Review")
    first, second = await phone.page.locator("article").all_inner_texts()
    assert first.index(TOTAL) < first.index("test_shop.py") < first.index("\nshop.py")
    assert "As planned." in first and "Tests passing:" in first
    assert "文档 b.html +1 −0" in second and MARKUP in second
    await is_sound(phone)

    await phone.open("team", team="Shop", lang="zh")
    await phone.shows("它没能完成。", "not-landed")
    await phone.type("给它的", "Take the bank's rates.")
    await phone.press("重试 3", "t3")
    await night.agent("t3-developer", "Take the bank's rates.")


async def test_the_file_tells_the_same_with_no_server_secret_or_path(world, night, phone, cli):
    file = world.root / "run.html"
    await phone.open("review", team="Shop")
    await phone.type("Add a task", f"Use {KEY}")
    await phone.press("Add task", "A1")
    # This title is cut in the middle of the key, where no search for secrets would know it.
    cli.ok("task", "add", "Shop", f"{'Try ' * 20}{KEY}")

    await to_thread.run_sync(cli.ok, "report", "--html", file)

    await phone.page.goto(file.as_uri())
    await tells_the_night(phone)
    await phone.shows(MARKUP, "page")
    await is_sound(phone)
    assert await phone.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    written = file.read_text()
    assert not any(each in written for each in (KEY[:10], str(world.root), "<script", "<button"))


async def test_the_file_replaces_only_an_earlier_page(world, night, cli):
    ours, theirs = world.root / "run.html", world.root / "index.html"
    theirs.write_text("<p>Mine</p>")

    def refusal(path):
        return cli.run("report", "--html", path).stderr

    assert not refusal(ours) and not refusal(ours)
    assert "is no page of a run" in refusal(theirs) and theirs.read_text() == "<p>Mine</p>"
    assert "ends in .html" in refusal(world.root / "Shop")
    assert "no folder" in refusal(world.root / "typo" / "run.html")


async def test_a_landed_task_is_sent_back_and_another_is_added(night, phone):
    await phone.open("review", team="Shop")
    await phone.press("Send back 1", "Say in a note what is to change")
    await phone.type("What is to change? 1", "Greet in French\nUse bonjour.")
    await phone.press("Send back 1", "That is the new task A1 (t5).")

    agent = await night.do("t5", {"hello": "bonjour"}, pattern="Use bonjour.")
    assert "That task was: Greet" in agent.read
    await phone.shows("You sent it back: done A1 (t5) Greet in French")
    await phone.type("Add a task", "Say goodbye")
    await phone.press("Add task", "A2 (t6)")
    await night.agent("t6-developer", "Task t6 is yours: Say goodbye")

    assert "A2 (t6)  Say goodbye" in await night.launch(checks=[SUITE])
    await night.do("t6", {"bye": "1"})
    await night.until("t6", status="completed")


async def test_a_question_and_a_reached_cap_are_on_top_with_their_buttons(fake_run, spend, phone):
    await fake_run.launch("Price", usd=1)
    agent = await fake_run.agent("t1-developer")
    await agent.call("ask_person", question="Euros or dollars?")
    await spend(agent, MILLION)
    await agent.end_turn()
    await phone.open("team", team="Shop")

    await phone.shows("at the cap", "heading")
    await phone.type("New cap on", "0.5")
    await phone.press("Raise and go on", "$1.00 is spent already")
    await phone.type("New cap on", "3")
    await phone.press("Raise and go on", "That leaves $2.00.")
    await phone.shows("Euros or dollars?", "needs")
    await phone.type("Your answer", "Euros.")
    await phone.press("Answer", "t1")

    await fake_run.agent("t1-developer", "Euros.")
    await phone.shows("Nothing.", "needs")


@pytest.fixture
async def stopped_at_a_question(world, fake_run):
    await fake_run.launch("Price")
    agent = await fake_run.agent("t1-developer")
    await agent.call("ask_person", question="Euros or dollars?")
    await agent.end_turn()
    await world.node.restart()


async def test_a_question_can_be_answered_after_its_run_has_stopped(
    stopped_at_a_question, fake_run, phone
):
    await phone.open("team", team="Shop")

    await phone.shows("Euros or dollars?", "need:t1")
    await phone.type("Your answer", "Euros.")
    await phone.press("Answer", "t1")

    await fake_run.launch()
    await fake_run.agent("t1-developer", "Euros.")


async def test_the_timeline_leaves_out_the_time_between_launches(world, fake_run, pass_time):
    await fake_run.launch("Price", review=True)
    agent = await fake_run.agent("t1-developer")
    await pass_time(10 * MINUTE_MS)
    await agent.call("ask_person", question="Euros?")
    await agent.end_turn()
    await world.node.stop()
    await pass_time(8 * HOUR_MS)
    await fake_run.launch(review=True)
    await pass_time(5 * MINUTE_MS)

    found = await world.store.read(
        lambda tx: timeline.read(Snapshot(tx, teams.get(tx, fake_run.id)))
    )

    minutes = {phase: length // MINUTE_MS for phase, length in found.totals}
    assert minutes == {"work": 10, "question": 5, "start": 0}
    assert (found.length // MINUTE_MS, found.downtime // HOUR_MS) == (15, 8)
    assert (await fake_run.result()).tasks[0].row.time_ms // MINUTE_MS == 15
