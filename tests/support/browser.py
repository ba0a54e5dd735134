"""The system's Chromium, driven by Playwright. tests/web/conftest.py makes fixtures of it."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 15_000
# Each new window would load the browser's own address bar as two more pages, and emulate a GPU.
_UNUSED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI"
_FLAGS = [
    f"--disable-features={_UNUSED},SpareRendererForSitePerProcess",
    "--disable-gpu",
    "--disable-software-rasterizer",
]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Chromium is not installed: apt-get install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser


@contextmanager
def new_page(browser, **options):
    """A page with its own storage. A script error or a breach of the CSP fails the test."""
    faults = []

    def check(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", check)
        yield page
    assert faults == []
