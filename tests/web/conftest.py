import pytest

from support.browser import chromium, new_page
from support.chat import FILES, Chat
from support.mock_openai import MockOpenAI
from support.servers import page_server


# Not for the whole session: while Playwright runs, no async test can start its own event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        yield page


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The servers' working directory."""
    site = tmp_path_factory.mktemp("site")
    for name, content in FILES.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (site / "shop/link.txt").symlink_to(site / "diary.txt")
    return site


@pytest.fixture(scope="session")
def site_model():
    with MockOpenAI() as model:
        yield model


@pytest.fixture
def model(site_model):
    """The servers' model, with nothing left over from another test."""
    site_model.script.clear()
    site_model.requests.clear()
    return site_model


@pytest.fixture(scope="session")
def served(site, site_model):
    """One `dagrep serve` for the tests here. With a cache, each would see those before it."""
    options = ["shop", "--deny", "payroll.*", "--write-tools", "own.py:writers", "--no-cache"]
    with page_server(site, *options, **site_model.env) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def chat(page, served):
    return Chat(page, served.url)
