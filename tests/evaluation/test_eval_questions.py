import pytest

from dagrep import SetupError
from dagrep.evaluation.questions import Question, read_questions

CSV = 'question,expected\nWhich port?,8080\n"Who runs the café, and where?",Zoë; Köln\n'
LINES = (
    '{"question": "Which port?", "expected": 8080}\n'
    '{"question": "Who runs the café, and where?", "expected": ["Zoë", "Köln"]}\n'
)
SAVED = {
    "csv": CSV.encode(),
    "excel": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CSV.encode("cp1252"),
    "old mac": CSV.replace("\n", "\r").encode(),
    "titled": f"My questions,\n,\n{CSV},\n".encode(),
    "semicolons": (
        ' Question ;Expected Answer\nWhich port?;8080\nWho runs the café, and where?;"Zoë\nKöln"'
    ).encode(),
    "fenced": f"```csv\n{CSV}```\n".replace("Which ", "Which\xa0").encode(),
    "commented": f"# mine\n{LINES}// end".encode(),
    "lines": LINES.encode(),
    "powershell": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "list": ("[\n" + LINES.replace("}\n{", "},\n{") + "]").encode(),
}


def read(tmp_path, data):
    (tmp_path / "questions").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_questions(tmp_path / "questions")


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved(tmp_path, name):
    assert read(tmp_path, SAVED[name]) == [
        Question("1", "Which port?", ["8080"]),
        Question("2", "Who runs the café, and where?", ["Zoë", "Köln"]),
    ]


def test_numbers_keep_their_meaning(tmp_path):
    line = '{"question": "q", "expected": [0, 0.50, 1e3, "12,5", "1.234,50", "1,250"]}'
    (question,) = read(tmp_path, line)
    assert question.expected == ["0", "0.50", "1000", "12,5 | 12.5", "1.234,50 | 1234.50", "1,250"]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("", "it has none"),
        ("[]", "it has none"),
        ("question,expected\n", "it has none"),
        ("question,result\nWhy?,x\n", "no `expected`, only 'question', 'result'"),
        ("question,expected\nWhy?,x\nHow?,\n", "`expected` of question 2 is empty"),
        ("question,expected\nWhy?,x\nA?,y\nWho, then?,Ann\n", "line 4"),
        (LINES + '{"question": "cut', "line 3 is not JSON"),
        (LINES + "3", "line 3 is not a JSON object"),
        ('{"question": "q", "expected": {"a": 1}}', "where text or a number belongs"),
        ("id,question,expected\na,Why?,x\na,How?,y\n", "repeats the id 'a'"),
        (b"PK\3\4\0\0", "Save it as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, data, complaint):
    with pytest.raises(SetupError) as error:
        read(tmp_path, data)
    assert complaint in str(error.value)
