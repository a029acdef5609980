"""The board inside dsh's page, used by mouse or by keyboard."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.browser import open_page

MARKUP = '<img src=x onerror="window.hit=1"><b>bold</b>'


class Board:
    def __init__(self, page, dsh, hand="mouse"):
        self.page, self.hand = page, hand
        page.on("dialog", lambda dialog: dialog.accept())
        open_page(page, dsh)
        expect(page.get_by_role("button", name="Continue")).to_be_hidden()
        self.use(page.get_by_role("button", name="Switchboard"))
        self.inside = page.frame_locator("iframe[title=Switchboard]")
        self.wait()

    @property
    def frame(self):
        return self.page.locator("iframe[title=Switchboard]").element_handle().content_frame()

    def use(self, control):
        expect(control).to_be_enabled()
        return control.click() if self.hand == "mouse" else control.press("Enter")

    def button(self, name):
        return self.inside.get_by_role("button", name=name).first

    def press(self, name, said=""):
        self.use(self.button(name))
        expect(self.inside.get_by_role("status")).to_contain_text(said)

    def follow(self, name):
        self._load(lambda: self.use(self.inside.get_by_role("link", name=name).first))

    def go(self, view, **more):
        address = f"switchboard?{urlencode({'view': view, **more})}"
        self._load(lambda: self.page.evaluate("(to) => { location.hash = to; }", address))

    def _load(self, action):
        with self.frame.expect_navigation():
            action()
        self.wait()

    def wait(self):
        expect(self.inside.locator("body[data-is-live]")).to_be_visible()

    def type(self, label, text):
        self.inside.get_by_label(label).first.fill(text)

    def shows(self, text):
        expect(self.inside.locator("main")).to_contain_text(text)
