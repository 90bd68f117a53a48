"""A real browser for tests: the system's Chromium, driven by Playwright. Import the fixtures that you use."""

import os
import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium(microphone=None):
    """With `microphone`, a WAV file, pages get a microphone that plays it, and are allowed it unasked.

    While it is open an event loop runs in this thread, so it must be closed before a test that starts its own.
    """
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags if microphone else [])


@contextmanager
def watched_tab(browser, **context):
    """A tab whose test fails on an error in a script, or on anything that the page's policy had to stop."""
    tab, faults = browser.new_page(**context), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    try:
        yield tab
    finally:
        tab.close()
    assert faults == []


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def tab(browser):
    with watched_tab(browser) as opened:
        yield opened
