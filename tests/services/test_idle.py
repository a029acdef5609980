"""A process with nothing to do does no more in a large store than in a small one."""

import pytest
from sqlalchemy import event

from benchmarks import stores
from dsh_switchboard.services.mail.delivery import Delivery
from dsh_switchboard.services.sessions import processes

pytestmark = pytest.mark.sqlite_only("Only SQLite can count the steps that a statement takes.")


async def steps_of_a_round(world):
    """Has every background task look at the store once."""
    steps = []

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    event.listen(world.store.dialect.engine, "checkout", count)
    world.store.feed.publish_all()
    await world.store.write(processes.call_roll)
    await world.hub.get(Delivery).sweep()
    await world.settle()
    event.remove(world.store.dialect.engine, "checkout", count)
    return len(steps)


async def test_the_background_work_does_not_grow_with_old_sessions_and_mail(world):
    captain = await world.session()
    await captain.call("team_create", name="T")
    await world.settle()
    small = await steps_of_a_round(world)

    await world.store.write(stores.add_history, 5000, 60_000)

    # A timer may add a round of its own. One step for each old session would be far more.
    assert await steps_of_a_round(world) < small + 5000
