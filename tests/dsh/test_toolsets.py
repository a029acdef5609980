"""Top-level sessions with a few tools, in real dsh. The test plays the sidecar."""

import json
import uuid
from types import SimpleNamespace

import anyio
import pytest
from anyio.lowlevel import checkpoint

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.harness.model import ToolCall
from dsh_switchboard.host.agents import Confinement, NewAgent, Rights, Toolset
from dsh_switchboard.host.dialogs import Wording
from dsh_switchboard.host.mail import Letter
from dsh_switchboard.host.models import Route
from dsh_switchboard.host.sessions import StepEnded, TurnEnded
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.agents.dsh import EDITING_TOOLS, READING_TOOLS, TopLevelSessions
from tests.support.relay import relayed

pytestmark = [pytest.mark.xdist_group("toolsets"), pytest.mark.usefixtures("bubblewrap")]

FLASH = Route(provider="scripted", model="deepseek-flash")
RIGHTS = Rights(route=FLASH, preset="standard", sandbox="workspace-write")


async def answer(method, request):
    """Offer two tools, each of which returns its arguments as its receipt."""
    if method == "tool":
        return json.dumps(request["arguments"])
    tool = {"description": "A tool", "parameters": {"type": "object"}}
    return {"tools": [tool | {"name": name} for name in ("finish", "other")], "commands": []}


class Bench:
    def __init__(self, model):
        self.model = model
        self.events = []
        self._heard = anyio.Event()

    def hear(self, name, fields):
        self.events.append(Event.by_name[name].model_validate(fields))
        self._heard.set()

    def events_of(self, kind, session):
        return [e for e in self.events if isinstance(e, kind) and e.session_id == session]

    def driver(self, directory=None):
        hub = SimpleNamespace(host=self.host, events=SimpleNamespace(caught_up=checkpoint))
        return TopLevelSessions(hub, str(directory))

    async def start(self, directory, allowed=EDITING_TOOLS, rights=RIGHTS, **more):
        agent = NewAgent(
            id=f"session-{uuid.uuid4()}",
            label="Agent",
            prompt="",
            rights=rights,
            tools=Toolset(allowed=[*allowed, "finish"], ending=["finish"]),
            **more,
        )
        await self.driver(directory).start(agent)
        return agent.id

    async def turn(self, session, *answers):
        """Run a turn with these answers of the model's, and return how it ended."""
        left = list(answers)
        self.model.script(session, lambda request: left.pop(0) if left else None)
        earlier = len(self.events_of(TurnEnded, session))
        letter = Letter(id=uuid.uuid4().hex, text="Work", mode="steer", wakes=True, resumes=True)
        await self.host.mail.deliver(session, None, [], [letter])
        with anyio.fail_after(60):
            while len(self.events_of(TurnEnded, session)) == earlier:
                self._heard = anyio.Event()
                await self._heard.wait()
        return self.events_of(TurnEnded, session)[-1]


@pytest.fixture(scope="module")
async def bench(model, scratch_root, quick_dsh):
    bench, home = Bench(model), scratch_root / "toolsets" / "home"
    async with relayed(model, home, quick_dsh, answer, bench.hear) as (bench.dsh, bench.host):
        yield bench


def bash(command, description="Run", **more):
    return ToolCall("bash", command=command, description=description, **more)


async def test_requests_offer_only_the_allowed_tools_and_nothing_about_the_others(
    bench, model, scratch
):
    (scratch / "AGENTS.md").write_text("Prices are in cents.")
    skill = scratch / ".agents" / "skills" / "baking" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: baking\ndescription: Bakes bread\n---\nKnead.")
    session = await bench.start(scratch, READING_TOOLS)

    hidden = [ToolCall("other", ok=True), ToolCall("subagent", description="A", prompt="Go")]
    await bench.turn(session, hidden)

    first, second = model.requests()
    assert set(first.tools) == {*READING_TOOLS, "finish"} - {"pwsh"}
    assert "Prices are in cents." in first.text
    assert [word for word in ("Bakes bread", "goal", "workflow") if word in first.text] == []
    assert ["unknown tool" in each["text"] for each in second.results] == [True, True]


async def test_an_ending_tool_ends_the_turn_only_if_it_succeeds(bench, model, scratch):
    (scratch / "lib").mkdir()
    (scratch / "lib" / "AGENTS.md").write_text("dsh adds this to the step after a read here.")
    session = await bench.start(scratch)
    (scratch / "lib" / "a").write_text("a")
    read = ToolCall("read", file_path="lib/a")

    ended = await bench.turn(
        session, ToolCall("finish", ok=False), ["All done.", read, ToolCall("finish", ok=True)]
    )

    assert (ended.outcome, ended.last_words, len(model.requests())) == ("completed", "All done.", 2)
    assert (await bench.turn(session, "Again.")).last_words == "Again."


async def test_a_request_for_wider_access_is_refused_without_a_dialog(bench, model, scratch):
    session = await bench.start(scratch, rights=RIGHTS.model_copy(update={"sandbox": "read-only"}))
    wider = bash("touch out", sandbox_permissions="danger-full-access", justification="To write")

    await bench.turn(session, wider)

    assert "rejected" in model.requests()[1].new_text
    assert not (scratch / "out").exists()
    wording = Wording(text="May it?", yes="Yes", no="No", by_language={"en": "May it?"})
    assert await bench.host.dialogs.ask(session, "finish", None, wording) == "denied"


async def test_steps_have_one_digest_if_their_calls_and_results_are_the_same(bench, scratch):
    session = await bench.start(scratch)
    show = "cat n"
    steps = [bash(show, "Look"), bash(show, "Look again"), bash("echo 1 > n"), bash(show)]

    await bench.turn(session, *steps)

    assert bench.events_of(StepEnded, session)[0].tools == ["bash"]
    first, second, *others = (each.digest for each in bench.events_of(StepEnded, session))
    assert first == second
    assert len({first, *others}) == 3


async def test_last_words_are_whole_up_to_64_kib(bench, scratch):
    words = "x" * 2**16

    assert (await bench.turn(await bench.start(scratch), words)).last_words == words


async def test_a_stopped_session_is_unloaded_and_resumes_with_its_limits_on_a_new_model(
    bench, model, scratch
):
    copy = scratch / "copy"
    copy.mkdir()
    (scratch / "private").write_text("unseen")
    limits = Confinement(root=str(copy), directory=str(copy), readable=[], hidden=[str(scratch)])
    (copy / "AGENTS.md").write_text("Prices are in cents.")
    session = await bench.start(copy, confinement=limits, instructions="Be {{brief}}.")
    await bench.turn(session, "Before.")

    await bench.driver().stop([session])

    (stored,) = [each for each in await bench.host.sessions.stored() if each.id == session]
    assert (stored.loaded, stored.archived) == (False, False)
    assert (await bench.host.logs.transcript(session, 1, 1)).total

    pro = Route(provider="other", model="deepseek-pro")
    await bench.driver().resume(session, RIGHTS.model_copy(update={"route": pro}))
    await bench.turn(session, bash("cat ../private"), ToolCall("finish", ok=True))

    before, after, last = model.requests()
    assert (after.tools, after.provider, after.model) == (before.tools, "other", "deepseek-pro")
    assert "Before." in after.text
    for request in (before, after, last):
        system_prompt = request.body["messages"][0]["content"]
        assert system_prompt.endswith("Prices are in cents.\n</system-reminder>\n\nBe {{brief}}.")
        assert request.text.count("Prices are in cents.") == 1
    assert "No such file" in last.new_text
    await bench.driver().stop([session])
    assert session not in [each.id for each in await bench.host.sessions.loaded()]


async def test_a_session_whose_log_is_missing_or_broken_is_refused_and_can_be_stopped(
    bench, scratch
):
    broken = await bench.start(scratch)
    await bench.driver().stop([broken])
    (log,) = bench.dsh.dsh_home.glob(f"sessions/*/{broken}/*.jsonl*")
    log.write_bytes(b"garbage\n")

    for session in (broken, "session-0"):
        with pytest.raises(Refusal):
            await bench.driver().resume(session, RIGHTS)
        await bench.driver().stop([session])
