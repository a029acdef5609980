"""The same assertions against the fake host and the shim in real dsh."""

import uuid

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.agents import NewAgent, Rights, Toolset
from dsh_switchboard.host.holds import Halt, Orders, Report, Stopped
from dsh_switchboard.host.mail import Letter
from dsh_switchboard.host.models import Route, Turn
from dsh_switchboard.host.proxy import host_over
from dsh_switchboard.host.skills import Skill
from tests.support.fake.dsh import FakeDsh
from tests.support.relay import relayed

pytestmark = pytest.mark.xdist_group("contract")

LOW = Route(provider="other", model="deepseek-pro", reasoning_effort="low")


@pytest.fixture(scope="module")
async def real(model, scratch_root):
    async with relayed(model, scratch_root / "contract" / "home") as (_, host):
        yield host


@pytest.fixture(params=["fake", "real"])
def host(request, real):
    return real if request.param == "real" else host_over(FakeDsh({}).transport)


@pytest.fixture
async def me(host, tmp_path):
    return (await host.sessions.create(f"session-{uuid.uuid4()}", str(tmp_path), None, None)).id


def letter(id_, wakes=False):
    return Letter(id=id_, text=id_, mode="steer" if wakes else "inject", wakes=wakes, resumes=wakes)


async def reason_of(call):
    with pytest.raises(Refusal) as refused:
        await call
    return refused.value.reason


async def test_sessions(host, me, tmp_path):
    await host.sessions.rename(me, "名字")
    await host.sessions.pin(me)

    (info,) = [each for each in await host.sessions.loaded() if each.id == me]
    assert (info.title, info.cwd, info.parent, info.running) == ("名字", str(tmp_path), None, False)
    assert (await host.sessions.exists(me), await host.sessions.exists("session-0")) == (
        True,
        False,
    )
    assert (await host.sessions.wake(me)).provider in ("scripted", None)
    assert await reason_of(host.sessions.wake("session-0")) == "session/not-found"
    assert await host.sessions.workspace_at(str(tmp_path)) is None
    assert (await host.sessions.set_permission(me, "read-only")).current == "read-only"
    assert (await host.agents.rights(me)).sandbox == "read-only"


async def test_mail_is_handed_over_once_and_never_past_a_lost_message(host, me):
    for _ in range(2):
        assert await host.mail.deliver(me, None, [], [letter("m-1")]) == {"m-1": "waiting"}
    assert await host.mail.deliver(me, None, ["m-0"], [letter("m-2")]) == {
        "m-0": "missing",
        "m-2": "missing",
    }
    assert await host.mail.recall(me, ["m-1", "b-1"], "b-1") == {"m-1": "missing", "b-1": "waiting"}


async def test_a_held_session_takes_its_mail_and_parks(host, me, model):
    halt = Halt(id="h", notice="Held", points=["step"], sessions=[me], everyone=False)
    orders = Orders(halts=[halt], known=[me])
    assert await host.holds.apply(orders) == Report()

    assert await host.mail.deliver(me, None, [], [letter("m-1", wakes=True)]) == {"m-1": "waiting"}

    assert await host.holds.apply(orders) == Report(stopped=[Stopped(session_id=me)])
    assert (await host.holds.orders(), model.requests(me)) == (orders, [])
    assert await host.holds.apply(Orders()) == Report()


async def test_an_archived_session_takes_no_mail(host, me):
    await host.sessions.set_archived(me, True)

    assert await host.mail.deliver(me, None, [], [letter("m-3")]) == {"m-3": "refused"}


async def test_models_and_presets(host, me):
    default = await host.models.default()
    await host.models.select(me, LOW)
    reply = await host.models.complete(me, LOW, [Turn(role="user", text="Hi")], None, None)

    assert ((await host.models.selection(me)).next, await host.models.default()) == (LOW, default)
    assert (reply.finish, reply.text, reply.usage.output_tokens) == ("stop", "Done.", 5)
    offered = {each.id: each for each in await host.models.providers()}
    assert offered["other"].models[1].efforts == ["off", "low", "high"]
    assert set(await host.agents.presets()) == {"standard", "ptc", "minimal", "cordis"}
    assert await host.agents.switch_preset(me, "minimal") == await host.agents.preset_of(me)


async def test_a_child_has_exactly_the_rights_given_until_it_is_stopped(host, me, model):
    child, rights = str(uuid.uuid4()), Rights(route=LOW, preset="minimal", sandbox="read-only")
    with model.block(child):
        await host.agents.spawn(
            me, NewAgent(id=child, label="Child", prompt="Work", rights=rights), 0
        )

        assert await host.agents.rights(child) == rights
        assert await reason_of(host.sessions.wake(child)) == "session/agent-busy"
        await host.agents.stop(me, [child])
    assert await reason_of(host.agents.rights(child)) == "session-offline"


async def test_only_a_session_with_a_toolset_is_unloaded_and_it_can_be_woken(host, me, tmp_path):
    rights, tools = Rights(route=LOW, sandbox="read-only"), Toolset(allowed=["read"], ending=[])
    agent = NewAgent(id=f"session-{uuid.uuid4()}", label="A", prompt="", rights=rights, tools=tools)
    await host.agents.create(agent, str(tmp_path))

    for _ in range(2):
        await host.agents.interrupt([agent.id, "session-0"])
        assert await host.agents.unload([agent.id, me, "session-0"]) == [me]
        assert await reason_of(host.agents.rights(agent.id)) == "session-offline"
    await host.sessions.wake(agent.id)
    assert (await host.agents.rights(agent.id)).sandbox == "read-only"


async def test_skills_and_logs(host, me):
    await host.skills.put(
        Skill(name="one", description="d", content="c", user_invocable=False), "v1"
    )

    seen = await host.skills.get(me, "one")
    assert (seen.content, seen.model, seen.user, seen.ours) == ("c", True, False, True)
    assert await host.skills.held() == {"one": "v1"}
    await host.skills.drop("one")
    assert await host.skills.get(me, "one") is None
    assert await reason_of(host.logs.proof(me, 999)) == "event-not-found"
    assert await reason_of(host.logs.page("session-0", 0, 1)) == "SESSION_QUERY_SESSION_NOT_FOUND"
