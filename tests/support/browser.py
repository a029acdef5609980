"""A Playwright page in the Chromium found on PATH."""

import shutil

import pytest

# The first has no interface of its own to load, and so is the quickest.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
_NO_BACKGROUND_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
PHONE = {"width": 390, "height": 800}


def launch_options():
    chromium = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    return {"executable_path": chromium, "args": ["--disable-gpu", *_NO_BACKGROUND_NETWORK]}


@pytest.fixture
def page():
    """Playwright runs an event loop while it is open, so it must not outlive the test."""
    options = launch_options()
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**options)
        # Without a GPU, the page's animations would keep a core busy.
        context = browser.new_context(
            locale="en-US", viewport={"width": 1280, "height": 800}, reduced_motion="reduce"
        )
        yield context.new_page()
        browser.close()


def open_page(page, dsh):
    """Open a new host's Web UI, past its first notice."""
    page.goto(dsh.url)
    page.get_by_role("button", name="Continue").click()
