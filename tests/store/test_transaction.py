"""What a transaction offers to the functions that run in it."""

from sqlalchemy import bindparam, select

from dsh_switchboard.store.tables.processes import host_requests

REQUEST = select(host_requests).where(host_requests.c.id == bindparam("id"))


async def test_look_up_gives_back_what_was_stored_with_its_types(world):
    stored = {
        "id": "it's 100% 中文",
        "process": "elsewhere",
        "same_home": True,
        "method": "wake",
        "parameters": {"ids": [1]},
        "deadline_at": 2**50,
        "taken": False,
        "reply": None,
    }

    def store_and_look(tx):
        tx.execute(host_requests.insert(), stored)
        return tx.look_up(REQUEST, id=stored["id"]), tx.look_up(REQUEST, id="other")

    [found], none = await world.store.write(store_and_look)

    assert list(found) == list(stored)
    assert [(v, type(v)) for v in found.values()] == [(v, type(v)) for v in stored.values()]
    assert not none
