"""log, blame, diff and rev give what git does, on generated histories."""

import pytest

from support.repos import generate, git, git_blame, git_diff, git_log, git_numstat, values

FILES = ("commit", "path", "added", "removed")
LINES = ("path", "line", "change", "text")


@pytest.fixture(scope="module", params=[1, 2, 3])
def repo(request, new_folder):
    folder = new_folder()
    generate(folder.root, request.param, commits=80)
    return folder


def sources(repo):
    return git(repo.root, "ls-files", "*.py").splitlines()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, []),
        ({"limit": 7}, ["-7"]),
        ({"path": "src"}, ["--", "src"]),
        ({"path": ["src/deep", "main.py"]}, ["--", "src/deep", "main.py"]),
        ({"path": "*.bin"}, ["--", "*.bin"]),
        ({"since": "HEAD~20", "until": "HEAD~5"}, ["HEAD~20..HEAD~5"]),
        (
            {"since": "2023-11-16", "until": "2023-11-16"},
            ["--since=2023-11-16T00:00", "--until=2023-11-16T23:59:59"],
        ),
        ({"author": "bot[bot]", "pattern": "BUG [12]"}, ["--author=bot@", "--grep=bug [12]"]),
    ],
)
def test_log(repo, ours, theirs, monkeypatch):
    expected = git_log(repo.root, *theirs)
    assert expected and values(repo.run("log", **ours)) == expected


def test_log_with_files(repo):
    assert set(values(repo.run("log", files=True), *FILES)) == git_numstat(repo.root)
    assert set(values(repo.run("log", files=True, path="src"), *FILES)) == git_numstat(
        repo.root, "src"
    )


def test_blame(repo):
    for path in sources(repo):
        assert repo.run("blame", path=path).column("commit") == git_blame(repo.root, path)
    part = repo.run("blame", path="main.py", start=4, end=9)
    assert part.column("commit") == git_blame(repo.root, "main.py")[3:9]


@pytest.mark.parametrize("span", [("HEAD~1", "HEAD"), ("HEAD~40", "HEAD~3"), ("HEAD", "HEAD~25")])
def test_diff(repo, span):
    found = repo.run("diff", old=span[0], new=span[1])
    assert set(values(found, *LINES)) == git_diff(repo.root, *span)


def test_reading_at_a_revision(repo, either_search):
    old = git(repo.root, "show", "HEAD~30:main.py").splitlines()
    assert repo.texts("cat", path="main.py", rev="HEAD~30") == old
    hits = repo.run("grep", pattern="^def f", rev="HEAD~30")
    theirs = git(repo.root, "grep", "-n", "^def f", "HEAD~30").splitlines()
    assert {"HEAD~30:{}:{}:{}".format(*hit) for hit in values(hits, "path", "line", "text")} == {
        *theirs
    }


def test_the_working_tree(new_folder):
    repo = new_folder()
    generate(repo.root, 4, commits=20)
    edited, moved, deleted = sources(repo)[:3]
    git(repo.root, "mv", moved, "moved.py")
    for name in (edited, "moved.py"):
        repo.write({name: "first = 1\n" + (repo.root / name).read_text()})
    (repo.root / deleted).unlink()
    repo.write({"staged.py": "a\n", "untracked.py": "b\n"})
    git(repo.root, "add", "staged.py")
    for old in ("HEAD", "HEAD~9"):
        found = repo.run("diff", old=old)
        assert set(values(found, *LINES)) == git_diff(repo.root, old)
    assert "left out: untracked.py" in "".join(found.note_texts)
    for name in (edited, "moved.py"):
        assert repo.run("blame", path=name).column("commit") == git_blame(repo.root, name)
