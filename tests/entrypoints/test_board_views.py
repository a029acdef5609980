"""What the board's views hold, at any size and in either language."""

import html
import json
import re
from string import Formatter

import pytest
from babel.messages import pofile

from benchmarks import stores
from dsh_switchboard.admin import report
from dsh_switchboard.core import language
from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.entrypoints import board
from dsh_switchboard.entrypoints.board.query import Query
from dsh_switchboard.entrypoints.board.views import money
from scripts import catalogue, messages
from tests.support.money import DOLLAR, MILLION
from tests.support.teams import task

CHINESE = re.compile("[一-鿿]")


async def read(world, view="home", **more):
    response = await board.respond(world.hub, {"method": "GET", "query": {"view": view, **more}})
    main = response["body"].partition("<main")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", main)).split())


async def press(world, action, key, lang="en", **more):
    body = json.dumps({"action": action, "key": key, **more})
    request = {"method": "POST", "query": {"lang": lang}, "body": body}
    return (await board.respond(world.hub, request))["body"]


def test_every_text_is_translated_with_the_same_fields():
    def fields(text):
        return {part[1] for part in Formatter().parse(text) if part[1]}

    with (language.CATALOGUES / "zh.po").open("rb") as source:
        chinese = {each.id: each.string for each in pofile.read_po(source) if each.id}

    assert {text for text in chinese if chinese[text]} == messages.current()
    assert [text for text in chinese if fields(text) != fields(chinese[text])] == []
    assert catalogue.PATH.read_bytes() == catalogue.compiled(), "Run `make generate`."


async def test_an_empty_board_says_what_to_do_next(world):
    page = await read(world)

    assert page.index("Waiting for you") < page.index("Running") < page.index("Cost today")
    assert "Choose a workspace in dsh" in page


async def test_trouble_comes_first_among_many_tasks(world, team, cli):
    plan = [task("a") for _ in range(77)] + [task("b", title="The odd one"), task("a"), task("a")]
    crew = await team("a b", plan)
    await crew.take("a")
    await crew.take("b")
    await crew["b"].end_turn("error", error="The key has expired")
    await crew.schedule()

    for shown in (await read(world), await read(world, "team", team="T"), cli.ok("status")):
        assert re.search("t78.*The odd one", shown) and "The key has expired" in shown


@pytest.mark.slow_on_server
async def test_harmless_cancellations_hide_no_trouble(world, team):
    crew = await team("a", [*(task("captain") for _ in range(62)), task("captain", "t62")])
    for number in range(1, 63):
        await press(world, "cancel", crew.id, task=f"t{number}")
    for _ in range(11):
        newer = await team("a", [task("a"), task("captain")])
        await press(world, "cancel", newer.id, task="t2")

    for view in ("home", "report"):
        assert re.search(r"t62 Work\W*cancelled \(1 wait on it\)", await read(world, view))


async def test_a_search_finds_every_title_that_has_the_word(world):
    for title in ("Pay", "Payroll"):
        await press(world, "send", (await world.session(title)).id, text=f"For {title}.")

    page = await read(world, "mail", q="pay")
    assert "For Pay." in page and "For Payroll." in page


async def test_a_failure_is_one_line_with_how_many_wait_on_it(world, team):
    crew = await team("a", [task("a"), *(task("a", "t1") for _ in range(30))])
    await crew.finish("a", "failed", "The schema is locked")

    page = await read(world)

    assert (page.count("The schema is locked"), page.count("30 wait on it")) == (1, 1)
    assert "t2" not in page


async def test_a_stalled_task_is_retried_and_a_second_click_changes_nothing(world, team):
    crew = await team("a", [task("a")])
    await crew.take("a")
    await crew["a"].end_turn("error", error="The key has expired")
    assert "Retry" in await read(world)

    await press(world, "retry", "T", task="t1", text="The key is new")
    await crew.schedule()

    assert "can be retried" in await press(world, "retry", "T", task="t1")
    await world.eventually(lambda: "The key is new" in "".join(crew["a"].inbox))


async def test_last_words_name_their_task(world, team):
    crew = await team("a", [task("a"), task("a", "t1")])
    await crew.take("a")
    await crew["a"].end_turn(last_words="I need a moment")

    assert re.search(r"“I need a moment” · t1 · \d+ s ago", await read(world, "team", team="T"))


async def test_the_oldest_of_a_long_list_is_within_reach(world):
    ids = await stores.add_sessions(world, 130)
    await stores.add_mail(world, ids, ids, 130, "read")

    for view, each in (("sessions", "offline"), ("mail", "→")):
        pages = [await read(world, view, page=str(number)) for number in (1, 2, 3)]
        assert [page.count(each) for page in pages] == [50, 50, 30]
    assert (await read(world, "sessions", q=ids[7])).count("Work 7 ") == 1


async def test_the_audit_log_has_titles_and_plain_words(world):
    session = await world.session("Payments")
    await press(world, "pause", "*", scope="global")
    await press(world, "pause", session.id, scope="session")

    page = await read(world, "audit")

    assert "everything" in page and "Payments" in page
    assert "global *" not in page and session.id not in page


async def test_the_person_reads_chinese_and_models_and_the_store_stay_english(world, team):
    crew = await team("a b", [task("a"), task("a", "t1")])
    await crew.finish("a", "failed", "No key")
    said = [
        await press(world, "retry", "T", "zh-CN", task="t1"),
        await press(world, "assign", "T", "zh-CN", task="t1", value="b"),
        await press(world, "cap", "all", "zh-CN", value="5"),
        await press(world, "budget", "T", "zh-CN", value="5000", unit="tokens"),
        await press(world, "halt", "*", "zh-CN", scope="global"),
        await press(world, "resume", "*", "zh-CN", scope="global"),
        await press(world, "remove-member", "T", "zh-CN", value="a"),
        await press(world, "end", "T", "zh-CN"),
    ]
    await world.settle()
    with language.speaking("zh"):
        morning = report.as_markdown(await world.store.read(report.read, HOUR_MS))

    assert all(map(CHINESE.search, said)) and "等你处理" in morning
    for view in ("audit", "mail", "task"):
        assert not CHINESE.search(await read(world, view, team="T", task="t1"))


async def test_skills_and_plugins_are_listed_and_changed_from_the_terminal(world, cli):
    session = await world.session()
    await session.call("skill_add", name="ours", description="d", content="Our text")

    assert (await cli.beside("skills", "disable", " OURS ")).returncode == 0
    listed = json.loads((await cli.beside("skills", "list", "--json")).stdout)
    assert [each["id"] for each in listed if not each["enabled"]] == ["ours"]
    assert "Our text" in (await cli.beside("skills", "show", "ours")).stdout
    assert "Disable it instead" in cli.run("skills", "remove", "agent-teamwork").stderr
    assert (await cli.beside("skills", "remove", "ours")).returncode == 0
    assert [each["action"] for each in cli.json("audit")][:2] == ["removed skill", "disabled skill"]
    assert (cli.json("plugins", "list"), cli.run("plugins", "remove", "x").returncode) == ([], 1)


async def test_the_chart_stacks_the_five_dearest_and_then_the_rest(world, spend):
    for dollars in (30, 20, 15, 12, 11, 8, 4):
        await spend(await world.session(), dollars * MILLION)

    chart = await world.store.read(money.cost_over_time, Query({"by": "session", "days": "30"}))

    (bar,) = [each for each in chart["bars"] if each.parts]
    assert [height for _, _, height in bar.parts] == [30, 20, 15, 12, 11, 12]
    assert bar.total["nanos"] == chart["total"]["nanos"] == 100 * DOLLAR
