"""Real processes on one store."""

from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.mail import queue


async def test_eight_processes_have_one_winner_and_lose_no_write_to_a_kill(world, workers):
    sessions = [await world.session() for _ in range(8)]
    away = await world.session()
    await away.unload()
    crew = workers(sessions)

    for worker in crew:
        worker.ask("claim_domain", domain="docs")
    claims = [worker.receipt() for worker in crew]
    (winner,) = [claim["sessionId"] for claim in claims if claim["ok"]]
    assert {claim["declaredOwner"]["sessionId"] for claim in claims if not claim["ok"]} == {winner}

    for number, worker in enumerate(crew):
        for n in range(20):
            worker.ask("session_send", targetSessionId=away.id, text=f"{number}-{n}")
            worker.ask("claim_domain", domain=f"d{number}-{n}")
    acknowledged = []
    for number, worker in enumerate(crew[:4]):
        acknowledged += [worker.receipt() for _ in range(number + 3)]
        worker.process.kill()
    for worker in crew:
        worker.finish()
        acknowledged += iter(worker.receipt, None)

    assert all(receipt["ok"] for receipt in acknowledged)
    stored = await world.store.read(queue.recent, 1000)
    owned = {domain.key for domain in await world.store.read(ownership.everything)}
    assert {r["messageId"] for r in acknowledged if "messageId" in r} <= {m.id for m in stored}
    assert {r["key"] for r in acknowledged if "key" in r} <= owned
    assert len({message.body for message in stored}) == len(stored)
    assert await world.store.read(queue.unread_count, away.id) == len(stored)
    assert await world.store.read(lambda tx: tx.damage()) == []
