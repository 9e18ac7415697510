"""Headless Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

UNPACKED = Path(__file__).parents[2] / ".services" / "browser"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
WALL, PHONE = {"width": 1920, "height": 1080}, {"width": 360, "height": 760}
DESK = {"width": 1366, "height": 768}
BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const words = /([a-z]+|\\d{4}-\\d\\d)(-\\d+)?/gi;
  while (texts.nextNode()) {
    for (const { 0: word, index } of texts.currentNode.data.matchAll(words)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (range.getClientRects().length > 1) broken.push(word);
    }
  }
  return broken;
}"""


@contextmanager
def chromium():
    program = shutil.which("chromium", path=UNPACKED) or shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not here: `make test` fetches it on Debian")
    with sync_playwright() as playwright:
        # As in a desktop browser, sound waits for a gesture.
        flags = [*QUIET, "--autoplay-policy=document-user-activation-required"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


class Screen:
    """A browser with its own cookies, which notes every request and all that goes wrong."""

    def __init__(self, browser, url, viewport=WALL, **options):
        self.context = browser.new_context(viewport=viewport, **options)
        self.context.set_default_timeout(20_000)
        self.page = self.context.new_page()
        self.requests, self.errors = [], []
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._logged)
        self.url = url

    def _logged(self, message):
        """A breach of the content security policy is logged, and not thrown."""
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.errors.append(message.text)

    def open(self, path="/"):
        self.page.goto(self.url + path)
        return self.page
