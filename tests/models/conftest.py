import socket

import pytest

from dagrep import FilesystemAgent, RunRecord
from dagrep.agent.engine import Engine
from support.mock_providers import MockProviders


@pytest.fixture(autouse=True)
def reachable(monkeypatch):
    """The only addresses that a client may connect to. A try at any other fails the test."""
    allowed, strays = set(), []
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def check(address):
        if tuple(address[:2]) not in allowed:
            strays.append(address)
            raise ConnectionRefusedError(f"{address} is not this test's server")

    monkeypatch.setattr(socket.socket, "connect", lambda s, to: check(to) or connect(s, to))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: check(a) or resolve(*a, **k))
    yield allowed
    assert strays == []


@pytest.fixture
def server(reachable, monkeypatch):
    with MockProviders() as server:
        reachable.add(server.address)
        monkeypatch.setenv("DAGREP_RETRY_DELAY", "0.001")
        yield server


@pytest.fixture
def use(server, monkeypatch):
    """Set the variables of these providers."""

    def use(*providers):
        for provider in providers:
            for name, value in server.variables(provider).items():
                monkeypatch.setenv(name, value)

    return use


@pytest.fixture
def load(project):
    """The model that the environment and these settings choose. Nothing is asked of it."""
    return lambda **settings: Engine(project, **settings).models.load(None)


@pytest.fixture
def ask(project, server):
    """Script the replies, ask, and get the record. Its events are in `ask.events`."""

    def ask(*replies, question="Which port?", history=None, **settings):
        server.says(*replies)
        ask.events = list(FilesystemAgent(project, **settings).chat_stream(question, history))
        return RunRecord.model_validate(ask.events[-1])

    return ask
