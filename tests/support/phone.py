"""The `phone` fixture: the board of `world` at its own address, in a browser of a phone's size."""

from urllib.parse import urlencode

import anyio
import pytest

from dsh_switchboard.entrypoints.board import standalone
from tests.support.browser import PHONE, launch_options


class Phone:
    """Everything is done by keyboard. `asked` has each question that the page has put first."""

    def __init__(self, page, links, expect):
        self.page, self.links, self.expect = page, links, expect
        self.asked, self.agrees = [], True
        page.on("dialog", self._answer)

    async def _answer(self, dialog):
        self.asked.append(dialog.message)
        await (dialog.accept() if self.agrees else dialog.dismiss())

    async def open(self, view, **more):
        await self.page.goto(f"{self.links.lasting}?{urlencode({'view': view, **more})}")
        await self._wait()

    async def _wait(self):
        await self.expect(self.page.locator("body[data-is-live]")).to_be_visible()
        assert await self.page.evaluate("scroller.scrollWidth <= scroller.clientWidth")

    def part(self, id_):
        return self.page.locator(f"[id='{id_}']")

    def button(self, name):
        return self.page.get_by_role("button", name=name).first

    async def press(self, name, said):
        await self.button(name).press("Enter")
        await self.expect(self.page.get_by_role("status")).to_contain_text(said)

    async def follow(self, name, part="main"):
        async with self.page.expect_navigation():
            await self.part(part).get_by_role("link", name=name).first.press("Enter")
        await self._wait()

    async def type(self, label, text):
        await self.page.get_by_label(label).first.fill(text)

    async def shows(self, text, part="main"):
        await self.expect(self.part(part)).to_contain_text(text)

    async def text(self, part="main"):
        return " ".join((await self.part(part).inner_text()).split())

    async def is_on_first_screen(self, part):
        box = await self.part(part).bounding_box()
        return box["y"] + min(box["height"], 200) < PHONE["height"]


@pytest.fixture
async def phone(world):
    """Ask for this after any fixture that restarts the sidecar, as `spend` and `fake_run` do."""
    options = launch_options()
    from playwright.async_api import async_playwright, expect

    async def serve(task_status):
        await standalone.serve(world.hub, 0, task_status.started)

    expect.set_options(timeout=30_000)
    async with anyio.create_task_group() as serving:
        links = await serving.start(serve)
        # Playwright must have ended before the cancellation, or its process is left behind.
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(**options)
            page = await browser.new_page(locale="en-US", viewport=PHONE)
            yield Phone(page, links, expect)
            await browser.close()
        serving.cancel_scope.cancel()
