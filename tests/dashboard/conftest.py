import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.serving import client, http, replay  # noqa: F401

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH: scripts/fetch_tools.sh chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of the page's policy, or a call elsewhere."""
    faults, hosts = [], set()
    page = browser.new_page(viewport={"width": 1400, "height": 1100})
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2].rpartition("@")[2]))
    yield page
    page.context.close()
    assert faults == []
    assert len(hosts) == 1
