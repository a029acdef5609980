"""A halt that only the shim has, because the store could not take it, outlasts its sidecar."""

from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.host.holds import Orders
from dsh_switchboard.services.holds.pauses import Pauses


async def test_a_halt_that_an_older_sidecar_could_not_save_is_saved_after_the_upgrade(world):
    await world.node.stop_sidecar()
    halt = {"scope": "global", "key": "*", "halted_by": PERSON, "paused_by": PERSON, "note": None}
    older_fields = {"paused_at": 1, "halted_at": 1, "by_folder": False}
    world.dsh.holds.given = Orders(unsaved=[halt | older_fields])

    await world.node.start_sidecar()

    await world.settle()
    halts = await world.store.read(lambda tx: Pauses(tx).halts)
    assert [each.halt_id for each in halts] == ["global:*:1"]
