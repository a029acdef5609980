"""`mailbox_check`."""

import json

import anyio

from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.core.receipts import RESULT_LIMIT
from dsh_switchboard.services.mail import queue, reservations
from tests.features.test_mail import backlog, bodies, send, state_of


async def test_a_backlog_is_paged_in_order_and_each_message_once(world):
    a, b = await world.session(), await world.session()
    await backlog(world, a, b, 700)
    await world.settle()
    assert len(b.inbox) == reservations.WINDOW

    seen = []
    while (page := await b.call("mailbox_check"))["count"]:
        seen += bodies(item["text"] for item in page["messages"])
        assert "truncated" not in page

    assert seen == [str(n) for n in range(700)]
    assert (page["remaining"], await world.store.read(queue.unread_count, b.id)) == (0, 0)


async def test_mail_in_a_result_that_never_reached_the_log_arrives_again(world):
    a, b = await world.session(), await world.session()
    sent = await send(a, b, "once")

    assert json.loads(await b.dispatch("mailbox_check", {}))["count"] == 1
    assert (await state_of(a, sent))["unread"] is True
    await world.node.restart()
    await b.load()

    assert bodies(b.inbox) == ["once"]


async def test_a_message_too_long_for_one_result_is_read_in_parts(world, pass_time):
    a, b = await world.session(), await world.session()
    body = "".join(f'{n}"\n' for n in range(9000))
    await send(a, b, body)
    await pass_time(HOUR_MS)

    page = await b.call("mailbox_check")
    text = page["messages"][0]["text"]
    while offset := page["messages"][0].get("nextOffset"):
        assert len(json.dumps(page)) < RESULT_LIMIT
        page = await b.call("mailbox_check", id=page["messages"][0]["id"], offset=offset)
        text += page["messages"][0]["text"]

    assert f"]\n{body}\n[cross-session message end]" in text


async def test_mailbox_check_can_wait_for_mail(world):
    a, b = await world.session(), await world.session()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(send, a, b, "here")
        page = await b.call("mailbox_check", waitSeconds=50)

    assert bodies(item["text"] for item in page["messages"]) == ["here"]
