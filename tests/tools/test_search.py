import time

import pytest

from dagrep.tools.call.call import Limits
from dagrep.tools.core.errors import ToolError
from dagrep.tools.search import survey

RETRY = '''import time


def unrelated():
    return 1


class Client:
    def retryFailedRequest(self):
        """Waits longer each time."""
        time.sleep(2)
'''


def test_a_row_is_a_passage_with_its_place(folder):
    folder.write({"client.py": RETRY, "other.py": "print('hello')\n"})
    (row,) = folder.run("search", query="How are failing requests retried?").rows
    assert row.pop("score") > 0
    assert row == {
        "path": "client.py",
        "line": 9,
        "end_line": 11,
        "text": "\n".join(RETRY.splitlines()[8:]),
        "section": "Client.retryFailedRequest",
    }


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("http header", "parseHTTPHeader"),
        ("parseHeader", "parse_header"),
        ("url", "listURLs é"),
        ("query", "queries"),
        ("queries", "query"),
        ("make", "making"),
        ("dying", "died"),
        ("configuration", "config"),
        ("fixture", "getfixturevalue"),
        ("404", "Http404"),
        ("the who", "The Who"),
        ("cafe", "CAFÉ"),
        ("cafe\u0301", "café"),
        ("Straße", "STRASSE"),
        ("Rechnungen", "Die Rechnung"),
        ("ошибки", "Ошибка сети"),
        ("किताब", "यह किताब है"),
        ("数据库在哪里", "连接数据库失败"),
        ("猫", "吾輩は猫である"),
        ("データ", "ﾃﾞｰﾀを読む"),
        ("서버", "서버가 멈췄다"),
        ("redis", "使用Redis缓存"),
    ],
)
def test_other_forms_of_a_word_match(folder, query, text):
    folder.write({"a.txt": "nothing here\n", "b.txt": f"{text}\n"})
    assert folder.texts("search", query=query) == [text]


def test_a_definition_outranks_its_uses(folder):
    use = "def main():\n    send_invoice(1)\n    send_invoice(2)\n"
    folder.write({"a.py": use, "b.py": "def send_invoice(number):\n    return post(number)\n"})
    assert folder.paths("search", query="sending invoices") == ["b.py", "a.py"]


def test_a_rare_word_outweighs_a_common_one(folder):
    folder.write({f"{n}.txt": "server server\n" for n in range(9)} | {"z.txt": "timeout\n"})
    assert folder.paths("search", query="server timeout")[0] == "z.txt"


def test_one_file_does_not_fill_the_rows(folder):
    many = "".join(f"def f{n}():\n    return token\n" for n in range(30))
    folder.write({"a.py": many, "b.py": "def g():\n    return token\n"})
    result = folder.run("search", query="token", limit=3)
    assert set(result.column("path")) == {"a.py", "b.py"}
    assert result.note_texts == ["These are the best 3; other passages match too."]


def test_files_with_the_letters_but_not_the_word_hide_nothing(folder):
    folder.write({f"{n}.txt": "browser " * 9 for n in range(80)} | {"z.txt": "one row\n"})
    assert folder.paths("search", query="row") == ["z.txt"]


def test_lines_are_true_far_into_a_file_and_long_ones_are_cut_around_the_match(folder):
    text = "filler line\n" * 50_000 + "pad " * 300_000 + "the walrus sleeps " + "pad " * 999 + "\n"
    (row,) = folder.write({"a.log": text}).run("search", query="walrus").rows
    assert row["line"] == row["end_line"] == 50_001
    assert "the walrus sleeps" in row["text"]
    assert len(row["text"]) < 500


def test_a_long_file_gives_its_best_definition_whole_and_once(folder):
    filler = "".join(f"def other{n}():\n    return walrus\n" for n in range(1_024))
    text = f"{filler}def feed():\n    a = 1\n    b = 2\n    return walrus + tusk\n{filler}"
    rows = folder.write({"a.py": text}).run("search", query="walrus tusk").rows
    assert (rows[0]["section"], rows[0]["line"], rows[0]["end_line"]) == ("feed", 2_049, 2_052)
    assert len({row["line"] for row in rows}) == 10


def test_a_stop_keeps_the_best_of_the_files_so_far(folder, monkeypatch):
    call = folder.write({f"{n}.txt": "walrus\n" for n in range(5)}).call()
    count = survey.needle_counts

    def count_then_stop(file, needles):
        counts = count(file, needles)
        call.stop()
        return counts

    monkeypatch.setattr(survey, "needle_counts", count_then_stop)
    monkeypatch.setattr("dagrep.tools.call.call.GRACE_SECONDS", 30)
    result = folder.run("search", call, query="walrus")
    assert (result.column("path"), result.complete) == (["0.txt"], False)
    assert "narrow the path" in result.note_texts[0]


def test_counting_ends_in_time_for_the_best_files_to_give_rows(folder, monkeypatch):
    folder.write({f"{n}.txt": "walrus\n" for n in range(5)}).limits = Limits(tool_timeout=0.3)
    count = survey.needle_counts

    def count_slowly(file, needles):
        time.sleep(0.3 * (file.path == "2.txt"))
        return count(file, needles)

    monkeypatch.setattr(survey, "needle_counts", count_slowly)
    result = folder.run("search", query="walrus")
    assert (result.column("path"), result.complete) == (["0.txt", "1.txt"], False)


def test_source_comes_before_tests_and_changelogs_unless_they_are_asked_for(folder):
    text = "def retry():\n    pass  # test of a change\n"
    folder.write({"a/tests/net.py": text, "b/CHANGELOG.md": f"# Retry\n{text}", "c/net.py": text})
    assert folder.paths("search", query="retry")[0] == "c/net.py"
    assert folder.paths("search", query="tests of retry")[0] == "a/tests/net.py"
    assert folder.paths("search", query="retry in the changelog")[0] == "b/CHANGELOG.md"


def test_secrets_are_not_searched(folder):
    result = folder.write({".env": "PASSWORD=walrus\n"}).run("search", query="walrus")
    assert not result.rows
    assert "Withheld" in result.note_texts[-1]


def test_a_query_without_words_is_refused(folder):
    with pytest.raises(ToolError, match="no words"):
        folder.run("search", query="?! _")
