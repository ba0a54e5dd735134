"""The first look, which the command starts before it has a model."""

import pytest

from dagrep.agent.profile import Profile


@pytest.fixture
def looks(monkeypatch):
    """The context window that each look was taken for."""
    windows, look = [], Profile.look

    def counted(profile, *arguments, **options):
        windows.append(profile.window)
        return look(profile, *arguments, **options)

    monkeypatch.setattr(Profile, "look", counted)
    return windows


@pytest.mark.parametrize("question", ["What is in server.py?", " What is in server.py?\n"])
def test_the_early_look_is_the_only_one(dagrep, mock, looks, monkeypatch, question):
    monkeypatch.setenv("DAGREP_CONTEXT_TOKENS", "100000")
    mock.says("A function.")
    assert dagrep(question).code == 0
    assert looks == [None]
    assert "add TLS" in mock.told()


def test_a_small_window_gets_a_look_that_fits_it(dagrep, mock, looks, monkeypatch):
    monkeypatch.setenv("DAGREP_CONTEXT_TOKENS", "6000")
    mock.says("A function.")
    assert dagrep("What is in server.py?").code == 0
    assert set(looks) == {None, 6000}
    assert "add TLS" in mock.told()
