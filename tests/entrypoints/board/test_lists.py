"""Searching the board's lists, its lessons, its language and its own address, in a browser."""

import pytest

from dsh_switchboard.admin import controls
from dsh_switchboard.core.ids import short_id
from dsh_switchboard.services.sessions import roster
from tests.features.test_lessons import submit

pytestmark = pytest.mark.slow_on_server


async def found(phone, view, text):
    await phone.open(view)
    await phone.type("Search", text)
    async with phone.page.expect_navigation():
        await phone.page.keyboard.press("Enter")
    return await phone.page.locator("#mail .row:not(.plain), #log .row").all_inner_texts()


async def test_whatever_a_row_shows_finds_it(world, phone):
    sender = await world.session("Writer")
    docs = await world.session("Handbook", domain="shop:文档")
    api, web, old = [await world.session(each) for each in ("Shop API", "Web SHOP", "Old work")]
    await sender.call("send_to_domain", target="文档", message="第一，封")
    for each in (api, web, old):
        await sender.call("session_send", targetSessionId=each.id, text="Hello")
    await world.store.write(roster.set_archived, world.hub.process, [old.id])
    await controls.set_state(world.person, "paused", docs.id)
    await controls.set_state(world.person, "paused", "all")

    counts = {
        "shop:文档": 1,
        "shop hello": 2,
        "old WORK": 1,
        "Writer → Web": 1,
        "第一，封": 1,
        "%": 0,
    }
    for text, count in counts.items():
        assert len(await found(phone, "mail", text)) == count, text
    for text in (short_id(docs.id), f"Handbook ({short_id(docs.id)})", "You everything"):
        assert len(await found(phone, "audit", text)) == 1, text


async def test_a_wrong_lesson_shows_its_failures_and_can_be_deleted(world, phone):
    author, reader = await world.session(), await world.session()
    await author.call("session_list")  # A lesson must cite an event.
    await submit(author, "The build hangs")
    await reader.call("plasmid_report", id="P-001", outcome="failed", note="It wiped my cache.")
    await phone.open("lessons")

    await phone.page.locator("summary").press("Enter")
    await phone.expect(phone.page.get_by_text("It wiped my cache.")).to_be_visible()
    await phone.press("Delete P-001", "Deleted P-001.")

    assert phone.asked and (await reader.call("plasmid_get", id="P-001"))["ok"] is False


async def test_the_direct_address_follows_the_browsers_language(world, phone):
    session = await world.session("Lead")
    await session.call("set_model", provider="scripted", model="deepseek-pro")
    chinese = await phone.page.context.browser.new_page(locale="zh-CN")

    await chinese.goto(phone.links.lasting)
    await phone.expect(chinese.locator("#waiting")).to_contain_text("使用 scripted/deepseek-pro")
    await chinese.get_by_role("link", name="English").click()
    await chinese.get_by_role("link", name="Sessions").click()
    await phone.expect(chinese.locator("h2").first).to_have_text("Sessions")


async def test_only_the_printed_link_opens_the_board(world, phone):
    request, links = phone.page.request, phone.links
    origin = links.lasting.rsplit("/", 2)[0]
    pause = {"action": "pause", "scope": "global", "key": "*"}

    assert (await request.get(links.for_one_use + "?view=cost")).url == links.lasting + "?view=cost"
    for url in (links.for_one_use, f"{origin}/", f"{origin}/文档/", links.lasting[:-2] + "/"):
        assert (await request.get(url)).status == 401
        assert (await request.post(url, data=pause)).status == 401
    assert "There was no pause" in await controls.set_state(world.person, "active", "all")
