import os
from contextlib import nullcontext

import coverage
import pytest
from hypothesis import HealthCheck, settings

from support.measured_worker import measuring_workers
from support.mock_openai import MockOpenAI

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Tests start hundreds of processes, and each would compile dagrep again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

PROVIDER_PREFIXES = ("DAGREP_", "OPENAI_", "AZURE_OPENAI_", "LANGSMITH_", "LANGCHAIN_")
PROVIDER_PREFIXES += ("ANTHROPIC_", "GEMINI_", "GOOGLE_", "OPENROUTER_", "DEEPSEEK_", "OLLAMA_")


@pytest.fixture(autouse=True, scope="session")
def coverage_of_parsers():
    measure = coverage.Coverage.current()
    with measuring_workers(measure) if measure else nullcontext():
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test gets its own user folder, and cannot reach a real provider by accident."""
    for name in list(os.environ):
        if name.startswith(PROVIDER_PREFIXES):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DAGREP_HOME", str(folder))
    return folder


@pytest.fixture
def mock(home, monkeypatch):
    """A scripted model server that the environment points to."""
    with MockOpenAI() as server:
        for name, value in {**server.env, "DAGREP_RETRY_DELAY": "0.001"}.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def project(tmp_path):
    """A small folder to ask about."""
    files = {
        "app.ini": "[server]\nhost = localhost\nport = 8080\n",
        "README.md": "# Shop\n\nRun it with main().\n",
        "src/main.py": "def main():\n    # TODO: parse flags\n    serve()\n",
        "src/server.py": "def serve():\n    # TODO: add TLS\n    # TODO: log errors\n    pass\n",
    }
    root = tmp_path / "shop"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
