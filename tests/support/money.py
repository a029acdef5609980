"""The `spend` fixture, and caps in `world`."""

import pytest

from dsh_switchboard.admin import caps

DOLLAR = 10**9
MILLION = 10**6


@pytest.fixture
async def spend(world):
    """A million tokens cost a dollar."""
    await world.configure(prices={"Scripted/deepseek-flash": {"input": 1, "output": 1}})

    async def charge(session, tokens, **more):
        world.dsh.holds.spend(session.id, tokens, **more)
        await world.eventually(lambda: not world.dsh.holds.charges)
        await world.settle()

    return charge


def cap(world, target, dollars, per=None, scope=None):
    return caps.put(world.person, target, scope, "usd", dollars * DOLLAR, per)


def is_held(session):
    return session.node.dsh.holds.is_held(session.id)
