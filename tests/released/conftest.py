import pytest

from released import scenes


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DAGREP_HOME", str(tmp_path / "home"))
    return scenes.lay_out(tmp_path)
