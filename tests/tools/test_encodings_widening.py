"""The first pass over a large tree loses no file that a direct search would find."""

import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dagrep.tools.ripgrep import prefilter

ATOMS = [
    *("a", "e", "é", "表", " ", "=", ".", "^", "$", "a|é", "(?i:É)", "(?x: é )"),
    *(r"\w", r"\W", r"\s", r"\S+", r"\b", r"\B", r"\pL", r"\xe9", r"\x{8868}", r"\.", ".*", ".{2}"),
    *("[^a]", "[a-é]", "[]é]", r"[\w&&[^a]]", "[[:^alpha:]]", "[a[b[é]]]"),
]
LINES = ["é", "aé", "éa", "a é e", "“a”=é", "été", "a\xa0e", "e=表a", "表示 a", "ae", "表示"]


@pytest.fixture(scope="module")
def saved(new_folder):
    files = {}
    for number, line in enumerate(LINES):
        files[f"{number}.nfd"] = unicodedata.normalize("NFD", line)
        files[f"{number}.bom"] = line.encode("utf-8-sig")
        files[f"{number}.wide"] = line.encode("utf-16")
        encoding = "cp932" if "表" in line else "cp1252"
        files[f"{number}.old"] = f"coding:{encoding}\n{line}".encode(encoding)
    return new_folder().write(files)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(atoms=st.lists(st.sampled_from(ATOMS), min_size=1, max_size=3), word=st.booleans())
@example(atoms=["=", r"\b", r"\b"], word=False)
@example(atoms=["=", r"\b", "a?", r"\b"], word=False)
def test_the_prefilter_finds_what_a_direct_search_does(saved, atoms, word):
    written = {"pattern": "".join(atoms), "word": word, "mode": "files"}
    direct = saved.paths("grep", **written)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prefilter, "FEW_FILES", 0)
        assert saved.paths("grep", **written) == direct


def test_a_long_list_of_accented_names(saved, monkeypatch):
    monkeypatch.setattr(prefilter, "FEW_FILES", 0)
    names = [f"é{n}" for n in range(1_000)]
    assert saved.paths("grep", pattern=[*names, "été"]) == ["5.bom", "5.nfd", "5.old", "5.wide"]
