"""What the history tools show and withhold, in every kind of checkout."""

import os

import pytest

from dagrep.tools.core.errors import ToolError, WithheldError
from dagrep.tools.core.origin import origin_of
from dagrep.tools.look.occasion import occasion
from support.documents import docx
from support.repos import commit, git, values

SECRET = "".join(f"TOKEN_{n}=hunter2\n" for n in range(8))


@pytest.fixture
def repo(folder):
    folder.write({"src/a.py": "def f():\n    return 1\n", "top.txt": "outside one\n"})
    folder.first = commit(folder.root, "Start\n\nFor a reason.", "2023-05-01T23:30:00-07:00")
    git(folder.root, "tag", "v1")
    folder.write({"src/a.py": "def f():\n    return 2\n", "top.txt": "outside two\n"})
    folder.second = commit(folder.root, "Return two", author="Bo")
    return folder


def at(new_folder, root):
    folder = new_folder()
    folder.root = root
    return folder


def codes(result):
    return [note.code for note in result.notes]


def everything(folder, old):
    """All that the tools say of a repository."""
    calls = [
        ("log", {"files": True}),
        ("diff", {"old": old, "new": "HEAD"}),
        ("diff", {"old": "HEAD", "new": old}),
        ("diff", {"old": old}),
        ("grep", {"pattern": ".", "rev": old}),
        ("cat", {"path": ".", "rev": old}),
        ("blame", {"path": "."}),
    ]
    return "".join(repr(folder.run(tool, **written)) for tool, written in calls)


def test_a_commit_has_its_authors_date_and_on_request_its_body(repo, data):
    found = repo.run("log", commit=data([repo.first, None], "commit"))
    assert values(found) == [(repo.first, "2023-05-01T23:30:00", "Ada", "Start", "For a reason.")]


def test_rows_join_in_sql(repo):
    from dagrep.tools.core.references import Data, Spliced

    rows = Data("#node1", repo.run("log", files=True))
    query = (
        "SELECT year(date) y, sum(added) n FROM ",
        rows,
        " WHERE date > '2023-01-01' GROUP BY 1 ORDER BY 1",
    )
    assert values(repo.run("sql", query=Spliced(query))) == [(2023, 3), (2024, 2)]


def test_an_old_line_is_never_todays(repo):
    old, new = repo.run("diff", old="v1", path="src").rows
    assert (old["section"], origin_of(old).source) == ("f", f"src/a.py@{repo.first}")
    assert origin_of(new).source == "src/a.py"
    [line] = repo.run("cat", path=f"src/a.py@{repo.first}", start=2).rows
    assert (line["text"], origin_of(line).source) == ("    return 1", f"src/a.py@{repo.first}")


def test_a_file_is_followed_through_a_rename_and_after_its_deletion(repo):
    git(repo.root, "mv", "src/a.py", "b.py")
    git(repo.root, "rm", "top.txt")
    commit(repo.root, "Move")
    assert repo.paths("log", path="b.py", files=True) == ["b.py", "src/a.py", "src/a.py"]
    assert len(repo.run("log", path="top.txt").rows) == 3
    assert "b.py (was src/a.py)" in repo.notes("diff", old="HEAD^", new="HEAD")


def test_what_is_misspelt_does_not_pass_for_unchanged(repo):
    assert len(repo.run("log", path="a.py").rows) == 2
    assert repo.run("log", path="nope.py").notes[0].is_doubt
    assert repo.run("diff", old="v1", path="nope.py").notes[0].is_doubt
    for tool, written in [
        ("log", {"since": "v9"}),
        ("diff", {"old": "v9"}),
        ("cat", {"path": "top.txt", "rev": "v9"}),
    ]:
        with pytest.raises(ToolError, match="'v9' is no commit"):
            repo.run(tool, **written)


def test_the_first_commit_has_a_diff_and_a_mailmap_joins_names(repo):
    assert repo.texts("diff", old="v1^", new="v1", path="top.txt") == ["outside one"]
    commit(repo.write({".mailmap": "Ada L <ada@example.com>\n"}).root, "Map")
    assert set(repo.run("log").column("author")) == {"Ada L"}


def test_files_folders_and_documents_are_compared_without_a_repository(folder):
    folder.write(
        {"v1/a.txt": "x\ny\n", "v2/a.txt": "x\r\nz\r\n".encode("utf-16"), "v2/b.txt": "n\n"}
    )
    folder.write({"v1/same.png": b"\x89PNG\0", "v2/same.png": b"\x89PNG\0"})
    found = folder.run("diff", old="v1", new="v2")
    assert values(found, "path", "line", "change") == [
        ("v1/a.txt", 2, "removed"),
        ("v2/a.txt", 2, "added"),
        ("v2/b.txt", 1, "added"),
    ]
    assert not found.notes
    folder.write({"a.docx": docx(["Rent", "is 100"]), "b.docx": docx(["Rent", "is 120"])})
    assert folder.texts("diff", old="a.docx", new="b.docx") == ["is 100", "is 120"]
    with pytest.raises(ToolError, match="no git repository"):
        folder.run("log")


def test_a_repository_starts_no_program(repo, tmp_path):
    script = tmp_path / "run.sh"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    script.chmod(0o755)
    commit(repo.write({".gitattributes": "* filter=x diff=x\n"}).root, "Attributes")
    keys = "filter.x.clean filter.x.smudge diff.x.textconv diff.external"
    keys += " core.fsmonitor core.pager gpg.program"
    for key in keys.split():
        git(repo.root, "config", key, script)
    git(repo.root, "config", "log.showSignature", "true")
    (repo.root / ".git/hooks/post-index-change").symlink_to(script)
    assert "return 3" in everything(repo.write({"src/a.py": "return 3\n"}), "v1")
    assert not (tmp_path / "ran").exists()


def test_secrets_are_withheld_at_every_revision(repo):
    repo.options["deny"] = ["private/**"]
    key = "-----BEGIN PRIVATE KEY-----\nhunter2\n"
    old = commit(
        repo.write({".env": SECRET, "private/plan.txt": "hunter2\n", "k.txt": key}).root, "Oops"
    )
    git(repo.root, "rm", "-r", ".env", "private")
    commit(repo.write({"k.txt": "gone\n"}).root, "Remove them")
    said = everything(repo, old)
    assert "hunter2" not in said and "plan.txt" not in said and "private/" in said
    assert not repo.run("log", path="**/plan*").rows
    for tool, written in [("cat", {"rev": old}), ("log", {}), ("diff", {"old": old})]:
        with pytest.raises(WithheldError):
            repo.run(tool, path=".env", **written)


@pytest.mark.parametrize("then", ["stays", "is deleted", "gets a namesake", "is only staged"])
def test_a_secret_is_withheld_under_its_earlier_names(repo, then):
    old = commit(repo.write({"notes.txt": SECRET}).root, "Add")
    git(repo.root, "mv", "notes.txt", "keys.txt")
    commit(repo.write({"keys.txt": SECRET + "A=1\n"}).root, "Move")
    git(repo.root, "mv", "keys.txt", ".env")
    if then != "is only staged":
        commit(repo.root, "Move again")
    if then == "is deleted":
        git(repo.root, "rm", ".env")
        commit(repo.root, "Delete")
    if then == "gets a namesake":
        commit(repo.write({"notes.txt": "new\n"}).root, "Again")
    assert "hunter2" not in everything(repo, old)
    with pytest.raises(WithheldError):
        repo.run("cat", path="notes.txt", rev=old)


def test_nothing_outside_a_subfolder_shows(repo, new_folder):
    git(repo.root, "mv", "top.txt", "src/in.txt")
    commit(repo.root, "Move in")
    commit(repo.write({"other.txt": "outside\n"}).root, "Only outside")
    inner = at(new_folder, repo.root / "src")
    said = everything(inner, "v1")
    assert "return 1" in said
    assert not any(word in said for word in ("outside one", "top.txt", "other.txt", "Only outside"))
    assert codes(inner.run("blame", path="in.txt")) == ["moved_in"]
    for path, rev in [("../top.txt", "v1"), ("a.py", "v1:src"), ("a.py", "HEAD^{/Start}")]:
        with pytest.raises(ToolError):
            inner.run("cat", path=path, rev=rev)


def test_a_git_file_cannot_borrow_another_repository(repo, new_folder):
    other = new_folder().write({".git": f"gitdir: {repo.root}/.git\n"})
    with pytest.raises(ToolError, match="does not name it"):
        other.run("log")
    git((other := new_folder()).root, "clone", "--shared", repo.root, ".")
    with pytest.raises(ToolError, match="borrows objects"):
        other.run("log")


def test_a_config_may_include_a_file_from_elsewhere(repo, tmp_path):
    (tmp_path / "more").write_text("[user]\nname = Cy\n")
    for path in (tmp_path / "more", "~/absent"):
        git(repo.root, "config", "--add", "include.path", path, HOME=str(tmp_path))
    assert repo.run("log", since="v1").column("commit") == [repo.second]
    git(repo.root, "checkout", "v1", HOME=str(tmp_path))
    assert repo.run("log").column("commit") == [repo.first]


def test_denying_git_turns_history_off(repo):
    assert occasion(repo.call(), "").has_history
    repo.options["deny"] = [".git"]
    assert not occasion(repo.call(), "").has_history
    with pytest.raises(WithheldError):
        repo.run("log")


def test_a_shallow_clone_says_what_it_lacks(repo, new_folder):
    clone = new_folder()
    git(clone.root, "clone", "--depth=1", repo.root.as_uri(), ".")
    found = clone.run("log")
    assert (found.column("subject"), codes(found), found.complete) == (
        ["Return two"],
        ["shallow"],
        False,
    )
    assert not clone.run("log", files=True).rows  # git would say that it added every file
    assert set(clone.run("blame", path="src/a.py").column("author")) == {None}
    with pytest.raises(ToolError, match="shallow clone"):
        clone.run("diff", old="HEAD~1")


def test_a_partial_clone_says_what_it_lacks_and_fetches_nothing(repo, new_folder):
    git(repo.root, "config", "uploadpack.allowFilter", "true")
    clone = new_folder()
    git(clone.root, "clone", "--filter=blob:none", repo.root.as_uri(), ".")
    assert clone.run("log").complete
    found = clone.run("log", files=True)
    assert set(found.column("added")) == {None} and codes(found) == ["partial_clone"]
    assert "not in this clone" in clone.notes("diff", old="v1")
    with pytest.raises(ToolError, match="not in this clone"):
        clone.run("blame", path="src/a.py")


def test_a_worktree_has_its_own_head(repo, new_folder, tmp_path):
    git(repo.root, "worktree", "add", tmp_path / "old", "v1")
    old = at(new_folder, tmp_path / "old")
    assert old.run("log").column("subject") == ["Start"]
    assert not old.run("diff").rows


def test_a_submodule_has_its_own_history(repo, new_folder):
    outer = new_folder().write({"x.txt": "x\n"})
    commit(outer.root, "Outer")
    git(outer.root, "submodule", "add", repo.root, "lib")
    commit(outer.root, "Add lib")
    assert outer.paths("log", path="lib/src", files=True) == ["lib/src/a.py"] * 2
    assert outer.run("blame", path="lib/src/a.py").column("author") == ["Ada", "Bo"]
    assert outer.texts("cat", path="lib/top.txt", rev="v1") == ["outside one"]
    assert "submodule" in codes(outer.run("grep", pattern="return", rev="HEAD"))
    assert "submodule" in codes(outer.run("diff", old="HEAD~1"))


def test_a_folder_of_clones_needs_a_path(repo, new_folder):
    clones = new_folder()
    for name in "ab":
        git(clones.root, "clone", repo.root, name)
    assert occasion(clones.call(), "").has_history
    assert clones.paths("diff", old="v1", path="b/src") == ["b/src/a.py"] * 2
    with pytest.raises(ToolError, match="name one repository as path: a, b"):
        clones.run("log")


@pytest.mark.parametrize(
    ("options", "reason"), [([], "no commit yet"), (["--object-format=sha256"], "SHA-256")]
)
def test_what_cannot_be_read_says_why(folder, options, reason):
    git(folder.root, "init", *options)
    with pytest.raises(ToolError, match=reason):
        folder.run("log")


@pytest.mark.parametrize("index", ["--index-version=2", "--index-version=4", "--split-index"])
def test_no_rule_hides_a_tracked_file(repo, new_folder, either_search, index):
    repo.write(
        {".gitignore": "*.log\nbuild/\n", "src/kept.log": "hit\n", "build/a/kept.js": "hit\n"}
    )
    commit(repo.root, "Track them")
    git(repo.root, "update-index", index)
    repo.write({"src/new.log": "hit\n", "build/new.js": "hit\n", "build/a/b/new.js": "hit\n"})
    assert repo.paths("grep", pattern="hit") == git(repo.root, "grep", "-l", "hit").split()
    assert repo.paths("grep", pattern="hit", path="src") == ["src/kept.log"]
    assert len(repo.paths("grep", pattern="hit", path="build")) == 3


@pytest.mark.parametrize("damage", [b"DIRC\0\0\0\2\xff\xff\xff\xffshort", None])
def test_a_damaged_index_stops_no_search(repo, damage):
    (index := repo.root / ".git/index").unlink()
    index.write_bytes(damage) if damage else os.mkfifo(index)
    repo.write({".gitignore": "*.log\n", "a.log": "return\n"})
    assert repo.paths("grep", pattern="return") == ["src/a.py"]


def test_a_change_without_lines_never_passes_for_no_change(repo):
    def notes(**arguments):
        result = repo.run("diff", **arguments)
        assert not result.rows
        return [note.text for note in result.notes]

    repo.write({".env": SECRET, "private/plan.txt": "one\n"})
    os.symlink("top.txt", repo.root / "link")
    commit(repo.root, "More")
    (repo.root / "top.txt").chmod(0o755)
    commit(repo.root, "Mode")
    assert notes(old="HEAD^", new="HEAD") == ["Changed in mode: top.txt (now executable)"]
    assert notes(old="HEAD", new="HEAD^") == ["Changed in mode: top.txt (now not executable)"]
    os.utime(repo.root / "link", (1, 1), follow_symlinks=False)
    assert notes() == []
    for name in ("link", "top.txt"):
        (repo.root / name).unlink()
        os.symlink("src/a.py", repo.root / name)
    repo.write({".env": "TOKEN=other\n", "private/plan.txt": "other\n"})
    repo.options["deny"] = ["private"]
    assert notes() == [
        "Withheld as secret or denied: .env, private/",
        "Changed, but not in any line of text: link (a link), top.txt (a link)",
    ]


@pytest.mark.parametrize("argument", ["since", "until"])
def test_log_takes_a_range_at_either_end(repo, argument):
    assert values(repo.run("log", **{argument: "v1..main"}), "commit") == [(repo.second,)]
