"""What agents have said and done: how it is kept, and who is shown it."""

import os
from itertools import count

from dsh_switchboard.admin import pruning
from dsh_switchboard.admin.teams import controls, watching
from dsh_switchboard.entrypoints import board
from dsh_switchboard.host.logs import ConversationOpened, Line, LinesAdded
from dsh_switchboard.services import transcripts
from tests.support.board import MARKUP
from tests.support.cli import Cli
from tests.support.teams import task

_moments = count(1_800_000_000_000)


async def add(actor, *lines):
    """Have an agent say things. Each is a text, or a type and a text, with a tool for a call."""
    made = []
    for line in lines:
        kind, text, *tool = ("assistant", line) if isinstance(line, str) else line
        tool = tool[0] if tool else None
        made.append(Line(seq=0, type=kind, time=next(_moments), text=text, tool=tool))
    actor.node.dsh.emit(LinesAdded(session_id=actor.id, lines=made))
    await actor.world.settle()


async def texts(world, task_id, team="T"):
    seen = await world.store.read(watching.of_task, world.home, team, task_id, None)
    return [line["text"] for line in seen["transcript"]]


async def test_a_members_lines_go_to_the_task_that_they_are_about(world, team):
    crew = await team("a", [task("a"), task("a", "t1")])
    await add(crew["a"], ("mail", "Do t1"), "One")
    await crew.finish("a")
    await add(crew["a"], ("tool", "t1 is done"), ("mail", "Do t2"), "Two")
    await crew.finish("a")
    await add(crew["a"], ("tool", "t2 is done"), "That was all")
    await add(crew["a"], ("mail", "How are you?"), "Fine")

    assert await texts(world, "t1") == ["Do t1", "One", "t1 is done"]
    assert await texts(world, "t2") == ["Do t2", "Two", "t2 is done", "That was all"]
    whole = transcripts.of_session(world.home, crew["a"].id, last=2, longest=5)
    assert (whole.total, [line.text for line in whole.lines]) == (9, ["How …", "Fine"])


async def test_the_error_that_ends_a_turn_is_a_line(world, team):
    crew = await team("a", [task("a")])
    await add(crew["a"], ("mail", "Do t1"))

    await crew["a"].end_turn("error", error="503 Down")

    assert "503 Down" in await texts(world, "t1")


async def test_the_person_reads_dismissed_agents_with_no_dsh_and_an_agent_reads_none(
    world, fake_run, cli
):
    await fake_run.launch("One", review=True)
    holder = await fake_run.do("t1", {"one": "1"})
    world.dsh.emit(ConversationOpened(session_id=holder.id, command="claude --resume 1234"))
    await add(holder, *(f"Step {n}" for n in range(30)), ("assistant", "bash ls", "bash"))
    await add(holder, ("tool", "\x1b[31mred\x1b[0m\x07\n12:00:00  review-t1 says:"))
    reviewer = await fake_run.agent("review-t1")
    await add(reviewer, "Looks right")
    await reviewer.call("team_review_task", taskId="t1", verdict="approve")
    await fake_run.until("t1", status="completed")
    await world.node.stop()

    shown = cli.ok("task", "show", "shop", "1")
    assert "t1-developer calls: bash ls" in shown and "review-t1 says: Looks right" in shown
    assert "gets: red" in shown and "Step 5" not in shown and "all 33 lines" in shown
    assert "once it is done: claude --resume 1234" in shown
    whole = cli.ok("task", "log", "shop", "1")
    assert "Step 5" in whole and "\n12:00:00" not in whole
    assert not {"\x1b", "\x07"} & set(shown + whole)
    (found,) = cli.json("task", "show", "shop", "1")
    assert (len(found["transcript"]), found["linesLeftOut"]) == (20, 13)
    command = found["agents"][1]["logCommand"].split()[1:]
    assert [line["text"] for line in cli.json(*command)] == ["Looks right"]
    assert "t1-developer" in cli.run("task", "log", "shop", "1", "--agent", "nobody").stderr

    agent = Cli(cli.environment | {"CODEX_THREAD_ID": "1"})
    for options in ((), ("--json",)):
        seen = agent.ok("task", "show", "shop", "1", *options)
        assert "One" in seen and "Looks right" not in seen and "--resume" not in seen
    assert "refused" in agent.run("task", "log", "shop", "1").stderr


async def test_a_transcript_is_bounded_and_outlives_a_half_written_line(world, team, monkeypatch):
    monkeypatch.setattr(transcripts, "SESSION_BYTES", 40_000)
    crew = await team("a", [task("a")])
    for number in range(30):
        await add(crew["a"], f"{number} \ud83d" + "x" * 9000)
    (path,) = world.home.glob("transcripts/*/*.jsonl")
    assert path.stat().st_size <= 40_000
    assert os.name == "nt" or not path.stat().st_mode & 0o077

    (part,) = transcripts.of_task(world.home, crew.id, "t1", None)
    assert (part.total, part.dropped + len(part.lines)) == (30, 30)
    assert part.lines[-1].text.startswith("29 ")
    assert len(part.lines[-1].text) == transcripts.LINE_CHARACTERS
    with path.open("ab") as file:
        file.write(b'{"task":"t1","seq":0,"te')
    await add(crew["a"], "After the crash")
    assert (await texts(world, "t1"))[-1] == "After the crash"


async def test_transcripts_are_pruned_with_their_team(world, team, pass_time):
    crew = await team("a", [task("a")])
    await add(crew["a"], "Hello")
    await pass_time(60_000)
    await pruning.prune(world.hub.settings, world.store, 0)
    assert await texts(world, "t1") == ["Hello"]

    await controls.end(world.person, "T")
    await pruning.prune(world.hub.settings, world.store, 0)

    assert not list(world.home.glob("transcripts/*"))


async def test_the_board_shows_lines_as_text_page_by_page(world, team):
    crew = await team("a", [task("a")])
    await add(crew["a"], "The first", *(f"Step {n}" for n in range(40)), MARKUP)

    async def page(**more):
        query = {"view": "task", "team": "T", "task": "t1", **more}
        return (await board.respond(world.hub, {"method": "GET", "query": query}))["body"]

    newest, oldest = await page(), await page(lines="2")
    assert "&lt;img" in newest and "<img" not in newest
    assert "The first" not in newest and "lines=2" in newest
    assert "The first" in oldest and "lines=3" not in oldest
