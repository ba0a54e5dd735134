"""Text gives the same rows however it was saved."""

import bz2
import gzip
import lzma
import os
import random
import unicodedata
from functools import partial

import pytest

from dagrep.tools.call.call import Limits
from dagrep.tools.core.errors import WithheldError
from dagrep.tools.core.note import DAMAGED, GUESSED
from dagrep.tools.formats.recoding import CHUNK_BYTES
from dagrep.tools.formats.text import plain_text
from dagrep.tools.ripgrep import prefilter

nfd = partial(unicodedata.normalize, "NFD")

TEXT = "first=1\ncafé id=7\n“Größe” à 12 €, naïve: für März fällig\n\ntotal=42\n"
WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
SAVED = {
    **{f"{e} marked": ("\ufeff" + TEXT).encode(e) for e in ("utf-8", *WIDE)},
    **{e: TEXT.encode(e) for e in ("cp1252", *WIDE)},
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "cr in cp1252": TEXT.replace("\n", "\r").encode("cp1252"),
    "decomposed": nfd(TEXT).encode(),
    "decomposed utf-16": nfd(TEXT).replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip with a mark": gzip.compress(TEXT.encode("utf-8-sig")),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16-le")),
    "gzip in two parts": gzip.compress(TEXT[:9].encode()) + gzip.compress(TEXT[9:].encode()),
    "xz": lzma.compress(TEXT.encode()),
    "x.bz2": bz2.compress(TEXT.encode()),
}
CJK = {
    "gbk": "错误：无法连接到数据库服务器",
    "big5": "錯誤：無法連接到資料庫伺服器",
    "cp932": "エラー：請求書を表示できません",
    "euc_jp": "エラー：請求書を表示できません",
    "shift_jis": "9月の請求書はグルジア語です",
    "iso2022_jp": "エラー：請求書を表示できません",
    "cp949": "오류: 서버에 연결할 수 없습니다",
    "cp1251": "Ошибка подключения к серверу",
    "utf-16-le": "错误：无法连接到数据库服务器，请稍后再试",
    "utf-16-be": "Ошибка подключения к серверу",
}
KEY = "-----BEGIN RSA PRIVATE KEY-----\nfake-canary\n"


@pytest.fixture(params=["direct", "prefiltered", "by name", "another ripgrep"])
def grep(request, folder, monkeypatch):
    """Each way in which grep comes to a file."""
    if request.param != "direct":
        monkeypatch.setattr(prefilter, "FEW_FILES", 0)
    if request.param == "another ripgrep":
        monkeypatch.setattr(prefilter, "installed", lambda: None)
    return partial(folder.run, "grep", **({"glob": "*"} if request.param == "by name" else {}))


def assert_like_the_clean_twin(result):
    rows = {name: [] for name in ("clean", *SAVED)}
    for row in result.rows:
        # A score depends a little on the text's length, to which CRLF adds.
        rows[row["path"]].append(row | dict.fromkeys(["path", "bytes", "score"]))
    assert rows["clean"]
    assert rows == dict.fromkeys(rows, rows["clean"])
    assert result.complete


@pytest.mark.parametrize(
    "written",
    [
        {"pattern": "^total=42$"},
        {"pattern": "^first", "mode": "files"},
        {"pattern": "café", "context": 1},
        {"pattern": nfd("GRÖßE"), "ignore_case": True, "word": True, "mode": "files"},
        {"pattern": r"^caf. id=(?P<id>\d)$"},
        {"pattern": r"\bna\wve\b", "mode": "count"},
        {"pattern": "12 [^$],"},
    ],
)
def test_grep_gives_the_rows_of_the_clean_twin(folder, grep, written):
    folder.write({"clean": TEXT, **SAVED})
    assert_like_the_clean_twin(grep(**written))


@pytest.mark.parametrize(
    ("tool", "written"),
    [
        ("cat", {"start": 2}),
        ("head", {"lines": 3}),
        ("tail", {"lines": 3}),
        ("wc", {}),
        ("search", {"query": "café total", "limit": 50}),
    ],
)
def test_the_other_tools_do_too(folder, tool, written):
    folder.write({"clean": TEXT, **SAVED})
    assert_like_the_clean_twin(folder.run(tool, path=".", **written))


def test_bytes_at_hand_are_taken_as_they_are_only_where_cat_would(folder):
    files = SAVED | {"clean": TEXT.encode(), "key": KEY.encode(), ".env": b"a=1\n"}
    files |= {codec: text.encode(codec) for codec, text in CJK.items()} | {"a.rtf": b"{\\rtf1 a}"}
    texts = {name: plain_text(folder.sandbox().secrets, name, data) for name, data in files.items()}
    assert {name: text for name, text in texts.items() if text} == {"clean": TEXT}


def test_a_letter_does_not_match_without_its_accent(folder, grep):
    folder.write({"a": nfd("café\n"), "b": "cafe\n"})
    assert grep(pattern="cafe", mode="files").column("path") == ["b"]


def test_a_log_from_windows(folder):
    folder.write({"log.txt": "start\r\ntotal=42\r\n".encode("utf-16")})
    assert folder.run("grep", pattern="^total=42$").column("line") == [2]
    assert folder.texts("cat", path="log.txt") == ["start", "total=42"]
    assert folder.run("wc", path="log.txt").column("lines") == [2]


def test_a_guess_is_shown_and_ascii_is_untouched(folder, grep):
    lines = ["café id=7", "发票 id=8", "~{x~} id=9"]
    folder.write({"a": lines[0].encode("cp1252"), "b": lines[1].encode("gbk"), "c": lines[2]})
    result = grep(pattern="id=")
    assert result.column("text") == lines
    assert result.note_texts == [f"{GUESSED.text}: a (Windows-1252), b (GBK)"]


def test_other_scripts(folder, grep):
    folder.write({name: f"{text}\n".encode(name) for name, text in CJK.items()})
    result = grep(pattern=[text[-4:] for text in CJK.values()])
    assert {row["path"]: row["text"] for row in result.rows} == CJK


@pytest.mark.parametrize(
    "text",
    ["Müller;Köln;12,50 €", "Größe", "it’s – “so”", "£5 ½ 20°C", "Zoë, Åse, élève", "ação", "ÉTÉ"],
)
def test_a_few_western_words_are_not_taken_for_another_script(folder, text):
    assert folder.write({"a": text.encode("cp1252")}).texts("cat", path="a") == [text]


def test_a_declared_encoding_is_believed(folder):
    text = '<?xml version="1.0" encoding="ISO-8859-7"?><a>αβγ</a>'
    assert folder.write({"a.xml": text.encode("iso8859-7")}).texts("cat", path="a.xml") == [text]


@pytest.mark.parametrize("good_lines", [1, 200_000])
def test_a_few_bad_bytes_in_a_log_get_a_note(folder, grep, good_lines):
    folder.write({"a": "café 发票\n".encode() * good_lines + b"start \xff\xfe end\n"})
    result = grep(pattern="start.*end")
    assert result.column("line") == [good_lines + 1]
    assert [note.code for note in result.notes] in ([GUESSED.code], [DAMAGED.code])


def test_a_replacement_character_as_written_is_no_damage(folder):
    result = folder.write({"a": "it shows as \ufffd\n"}).run("cat", path="a")
    assert (result.column("text"), result.notes) == (["it shows as \ufffd"], [])


@pytest.mark.parametrize("start", ["BM", "ID3", "MZ", "\x1b[1m"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_text_that_starts_like_a_binary_format(folder, start, encoding):
    text = f"{start},café"
    assert folder.write({"a": text.encode(encoding)}).texts("cat", path="a") == [text]


@pytest.mark.parametrize("last", ["café".encode("cp1252"), nfd("café").encode()])
def test_megabytes_of_ascii_settle_nothing(folder, either_search, last):
    count = 3 * 2**20 // 8 + 1
    folder.write({"a": b"a line.\n" * count + last + b"\n"})
    for result in (folder.run("grep", pattern="café"), folder.run("tail", path="a", lines=1)):
        assert (result.column("line"), result.column("text")) == ([count + 1], ["café"])


@pytest.mark.parametrize("before", range(CHUNK_BYTES - 6, CHUNK_BYTES - 1))
def test_an_accent_at_the_edge_of_a_chunk(folder, before):
    folder.write({"a": "\n" * before + nfd("café 한\n")})
    assert folder.texts("tail", path="a", lines=1) == ["café 한"]


def test_stray_controls_change_no_line_numbers(folder, grep):
    folder.write({"bar": "10%\r99%\nok\nneedle\n", "crash": "\0" * 99 + "a\nb\nneedle\n"})
    assert grep(pattern="needle").column("line") == [3, 3]


def test_a_long_line_of_a_copy_is_cut_around_the_match(folder):
    folder.write({"a.gz": gzip.compress(("é" * 9_000 + "<needle>" + "y" * 9_000).encode("utf-16"))})
    assert "é<needle>y" in folder.texts("grep", pattern="needle")[0]


def test_odd_names_do_not_hide_a_wide_file(folder, grep):
    names = ["a\nb", "c: d", os.fsdecode(b"e\xff/f\xe9")]
    folder.write(dict.fromkeys(names, "needle\n".encode("utf-16-le")))
    assert grep(pattern="needle").column("path") == ["a\nb", "c: d", "e\\xff/f\\xe9"]


def test_a_cut_archive_gives_what_it_has(folder, grep):
    data = gzip.compress("".join(f"line {n}\n" for n in range(20_000)).encode())
    folder.write({"a.gz": data[: len(data) // 2]})
    result = grep(pattern="^line 7$")
    assert (result.column("line"), result.complete) == ([8], False)
    assert "a.gz (damaged or cut short)" in result.note_texts[0]


@pytest.mark.parametrize("pack", [gzip.compress, partial(lzma.compress, preset=0)])
def test_the_unpacked_size_has_a_limit(folder, pack):
    folder.limits = Limits(max_unpacked_mb=2)
    folder.write({"big": pack(b"needle\n" * 500_000), "small": pack(b"needle\n" * 250_000)})
    result = folder.run("grep", pattern="needle", mode="count")
    assert (result.rows, result.complete) == ([{"path": "small", "count": 250_000}], False)
    assert "big (over 2 MB unpacked; DAGREP_MAX_UNPACKED_MB" in result.note_texts[0]


def test_copies_are_searched_a_few_at_a_time(folder, monkeypatch):
    monkeypatch.setattr("dagrep.tools.grep.grep._BATCH_COPY_BYTES", 10)
    folder.write(dict.fromkeys("abcde", gzip.compress(b"needle\n")))
    assert folder.paths("grep", pattern="needle") == list("abcde")


def test_binary_data_is_not_taken_for_wide_text(folder):
    noise = random.Random(0)
    files = {f"noise{n}": b"\0" + noise.randbytes(n * 40 + 39) for n in range(40)}
    files |= {"numbers": b"".join(n.to_bytes(2, "little") for n in range(99)), "z": bytes(99)}
    result = folder.write(files | {"packed": gzip.compress(bytes(99))}).run("cat", path=".")
    assert (result.rows, result.complete) == ([], True)
    assert "and 38 more" in result.note_texts[0]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a", KEY.encode("utf-8-sig")),
        ("a", KEY.encode("utf-16")),
        ("a", KEY.encode("utf-16-be")),
        ("a", KEY.encode("utf-32")),
        ("a.gz", gzip.compress(KEY.encode())),
        ("a.gz", gzip.compress(KEY.encode("utf-16"))),
        ("prod.env.gz", gzip.compress(b"TOKEN=fake-canary\n")),
    ],
    ids=range(7),
)
def test_a_secret_is_one_however_it_was_saved(folder, either_search, name, data):
    assert not folder.write({name: data}).run("grep", pattern="canary").rows
    with pytest.raises(WithheldError):
        folder.run("cat", path=name)


@pytest.mark.parametrize(("saved", "asked"), [(nfd, str), (str, nfd)])
def test_accents_in_names(folder, saved, asked):
    path = saved("été/café.txt")
    folder.write({path: "x\n", "été2/cafe.txt": "x\n", ".gitignore": asked("/privé\n")})
    folder.write({saved("privé/a"): "x\n"})
    assert folder.run("cat", path=asked("été/café.txt")).note_texts == []
    for written in ("été/café.txt", "café.txt", "été/*.txt", "**/caf[éè].*"):
        assert folder.paths("cat", path=asked(written)) == [path]
    assert folder.paths("find", name_pattern=asked("*é.txt")) == [path]
    assert path in folder.paths("find", name_pattern="caf?.txt")
    assert path not in folder.paths("find", name_pattern="cafe*")
    folder.options = {"deny": [asked("été/**")]}
    assert folder.paths("grep", pattern="x") == ["été2/cafe.txt"]


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
def test_a_marked_key_with_a_damaged_end_is_withheld(folder, encoding):
    folder.write({"backup": ("\ufeff" + KEY).encode(encoding) + b"\xe9 \xd8\xd8x\n"})
    with pytest.raises(WithheldError):
        folder.run("cat", path="backup")


def test_one_bad_byte_does_not_overrule_the_mark_of_utf_8(folder):
    folder.write({"a": "Müller\n".encode("utf-8-sig") + b"\xe9 x\n"})
    result = folder.run("cat", path="a")
    assert result.column("text") == ["Müller", "\ufffd x"]
    assert [note.code for note in result.notes] == [DAMAGED.code]
