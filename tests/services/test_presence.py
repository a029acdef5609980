"""Which processes count as alive."""

import platform
import subprocess
import sys
from dataclasses import replace

import pytest

from dsh_switchboard.admin import controls
from dsh_switchboard.core.clock import HOUR_MS, MINUTE_MS
from dsh_switchboard.core.errors import OutcomeUnknown
from dsh_switchboard.services.holds import confirmation
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.sessions import processes
from tests.support.teams import task


async def is_live(watcher, session):
    return (await watcher.call("session_find", query=session.id))["sessions"][0]["live"]


async def stand_in(world, **identity):
    """A session of a process that has stopped beating, and has not signed off."""
    node = await world.add_node()
    session = await world.session(node=node)
    await node.stop_sidecar()
    await world.store.write(processes.beat, replace(node.process, **identity))
    return session


async def test_a_killed_process_on_this_machine_is_dead_before_it_misses_a_heartbeat(world):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as host:
        born = processes.local(world.hub.settings, "p", host.pid).born
        watcher, session = await world.session(), await stand_in(world, pid=host.pid, born=born)
        assert await is_live(watcher, session)

        host.kill()  # Not reaped until the block ends, so it lingers as a zombie.

        async def is_dead():
            return not await is_live(watcher, session)

        await world.eventually(is_dead)


async def test_another_process_with_a_dead_ones_id_does_not_keep_it_alive(world):
    assert not await is_live(await world.session(), await stand_in(world, born=1))


async def test_a_silent_process_lives_on_here_and_is_given_up_elsewhere(world, pass_time):
    watcher, here = await world.session(), await stand_in(world)
    elsewhere = await stand_in(world, pid_space="another machine")
    assert await is_live(watcher, elsewhere)

    await pass_time(MINUTE_MS)

    assert (await is_live(watcher, here), await is_live(watcher, elsewhere)) == (True, False)


async def test_an_hours_sleep_is_no_stall(world, team, pass_time):
    crew = await team("busy resting", [task("busy"), task("resting")])
    await crew.take("busy")
    await crew.take("resting")
    await crew["resting"].end_turn()

    async def told():
        await crew.schedule()
        await pass_time(1000)
        await crew.schedule()
        return "".join(crew.captain.inbox)

    await pass_time(HOUR_MS, asleep=True)
    await crew.schedule()
    await world.store.write(processes.beat, world.hub.process)

    assert (await told(), await crew.causes()) == ("", {"t1": "working", "t2": "idle"})
    await pass_time(MINUTE_MS)
    assert "t2" in await told()


async def at_work_elsewhere(world):
    node = await world.add_node(machine="laptop")
    session = await world.session(node=node)
    await session.step()
    return node, session


async def fall_asleep(world, node, pass_time, space="laptop boot"):
    await node.stop_sidecar()
    await world.store.write(processes.beat, replace(node.process, pid_space=space))
    await pass_time(MINUTE_MS)


async def test_a_halt_is_not_confirmed_while_a_working_machine_is_out_of_reach(
    world, pass_time, monkeypatch
):
    monkeypatch.setattr(confirmation, "WAIT_SECONDS", 0.5)
    node, _ = await at_work_elsewhere(world)
    await fall_asleep(world, node, pass_time)

    with pytest.raises(OutcomeUnknown, match=r"on laptop has not confirmed.*out of reach"):
        await controls.set_state(world.person, "paused", "all", halt=True)


async def test_a_process_from_before_a_reboot_is_not_waited_for(world, pass_time):
    node, _ = await at_work_elsewhere(world)
    await fall_asleep(world, node, pass_time, f"{platform.node()} earlier-boot pid:[1]")

    assert "Halted everything" in await controls.set_state(world.person, "paused", "all", halt=True)


async def test_a_turn_parked_on_a_sleeping_machine_is_not_also_told_to_carry_on(world, pass_time):
    node, session = await at_work_elsewhere(world)
    await controls.set_state(world.person, "paused", "all", halt=True)
    await fall_asleep(world, node, pass_time)

    await controls.set_state(world.person, "active", "all")
    await world.settle()

    assert await world.store.read(queue.unread_count, session.id) == 0


async def test_stop_also_ends_a_turn_that_gave_way_to_the_prompt(world):
    session = await world.session()
    await session.step()
    await controls.set_state(world.person, "paused", "all", halt=True)
    await session.prompt()
    await session.end_turn("stopped")

    await controls.set_state(world.person, "active", "all")
    await world.settle()

    assert session.inbox == []
