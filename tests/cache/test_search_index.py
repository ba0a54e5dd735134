"""The index spares reading, and never changes a result."""

import random

import pytest

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.search import index
from dagrep.tools.search.search import SEARCH

WORDS = "retry retried getRetryCount max_retry_count copy_from_user from a_b utf8Decode io radio"
WORDS += " 404 Http404 1404 1234567 Straße café 连接数据库失败 数据 ошибки banana nana x"


class Tree:
    def __init__(self, root, home):
        self.root, self.store = root, Store(home, 100)
        root.mkdir()

    def write(self, seed, names):
        pick = random.Random(seed)
        for name in names:
            words = pick.choices(WORDS.split(), k=pick.randrange(12))
            text = "".join(word + pick.choice(" \n.(") for word in words)
            (self.root / name).write_text(text, encoding=pick.choice(["utf-8", "utf-16"]))

    def call(self, cached=True):
        cache = CallCache(self.store, Snapshot(by_content=False)) if cached else None
        return Call(Sandbox(self.root), Limits(), cache)

    def search(self, query, cached=True):
        result = SEARCH.run(SEARCH.arguments.parse({"query": query}), self.call(cached))
        return result.rows, result.note_texts, result.complete


@pytest.fixture
def tree(tmp_path, monkeypatch, settle):
    monkeypatch.setattr(index, "LEAST_FILES", 1)
    tree = Tree(tmp_path / "tree", tmp_path / "home")
    tree.write(0, [f"{n}.txt" for n in range(30)])
    (tree.root / "picture.png").write_bytes(b"\x89PNG\0retry")
    (tree.root / "deploy").write_text("-----BEGIN PRIVATE KEY-----\nretry\n")
    (tree.root / "rare.txt").write_text("The walrus calls feed_the_seals.\n")
    settle()
    index.update(tree.call())
    return tree


def test_results_are_those_of_reading_while_files_change(tree, settle):
    pick = random.Random(1)
    for round in range(1, 7):
        for _ in range(6):
            query = " ".join(pick.sample(WORDS.split(), pick.randint(1, 3)))
            assert tree.search(query) == tree.search(query, cached=False), query
        tree.write(round, [f"{n}.txt" for n in pick.sample(range(40), 15)])
        (tree.root / f"{pick.randrange(40)}.txt").unlink(missing_ok=True)
        settle()
        if round % 2:
            index.update(tree.call())


@pytest.mark.parametrize("query", ["walruses", "feed_the_seals"])
def test_only_the_files_that_match_or_have_changed_are_opened(tree, opened, settle, query):
    (tree.root / "3.txt").write_text("other\n")
    settle()
    assert [row["path"] for row in tree.search(query)[0]] == ["rare.txt"]
    assert set(opened) == {"rare.txt", "3.txt"}


def test_an_update_reads_only_what_has_changed(tree, opened, settle):
    (tree.root / "new.txt").write_text("new\n")
    settle()
    index.update(tree.call())
    assert opened == ["new.txt"]


def test_a_damaged_index_costs_only_time(tree):
    [file] = tree.store.database.file.parent.glob("index-*.db")
    file.write_bytes(b"rubbish" * 1_000)
    assert tree.search("retry") == tree.search("retry", cached=False)


def test_indexes_count_towards_the_limit_and_are_cleared(tree, tmp_path):
    assert tree.store.stats()["kinds"]["index"]["entries"] == 1
    old = tree.store.index_file("old")
    old.write_bytes(bytes(600_000))
    assert Store(tmp_path / "home", 1).make_room_for(tree.store.index_file("new"))
    assert not old.exists()
    index.update(tree.call())
    tree.store.clear()
    assert "index" not in tree.store.stats()["kinds"]
