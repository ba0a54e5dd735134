import pytest

from support.browser import chromium, new_page


# Not for the whole session: while Playwright runs, no async test can start its own event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        yield page
