import pytest

from dagrep.evaluation.grading import missing

RIGHT = [
    ("The port is **8080**.", ["8080"]),
    ("It uses 1,000,000 iterations", ["1000000"]),
    ("`iterations = 1_000_000`", ["1,000,000"]),
    ("There are seven.", ["7"]),
    ("€1496.00", ["1496"]),
    ("The mean is 12.347", ["12.35"]),
    ("It fell to −3.", ["-3"]),
    ("In django/utils/text.py:12", ["text.py", "utils/text.py:12"]),
    ("tmp\\_path is one", ["TMP_PATH"]),
    ("Greta\nMoreau leads", ["greta moreau"]),
    ("We use Postgres", ["PostgreSQL | Postgres"]),
    ("| North | 5 |\n| South | 7 |", ["North & 5", "South & 7"]),
    ("## North\n- total: 5\n## South\n- total: 7", ["North & 5", "South & 7"]),
    ("端口是数据库的", ["数据库"]),
    ("42. That is all.", ["42"]),
    ("Version 5.2.7, id 007", ["5.2.7", "007"]),
]
WRONG = [
    ("The port is 80801", ["8080"]),
    ("There are 3, see app.py:12", ["12"]),
    ("Bo, see fees.xlsx:6 (sheet Q1, row 8)", ["8"]),
    ("There are 3, see app.py:10-12", ["12"]),
    ("On 2025-03-12 at 10:12", ["12"]),
    ("1. alpha\n2. beta\n3. gamma", ["2"]),
    ("1. alpha\n2. beta\n3. gamma", ["3"]),
    ("It is 12.4", ["12"]),
    ("It is -5", ["5"]),
    ("twenty-one", ["1"]),
    ("It is 1,250", ["250"]),
    ("Version 5.2.7", ["5.2"]),
    ("sha256", ["256"]),
    ("capsysbinary", ["capsys"]),
    ("| North | 7 |\n| South | 5 |", ["North & 5", "South & 7"]),
    ("a.b", ["a*b"]),
    ("id 7", ["007"]),
    ("anything", ["**"]),
    ("", ["0"]),
]


@pytest.mark.parametrize(("answer", "expected"), RIGHT)
def test_an_answer_may_be_worded_freely(answer, expected):
    assert missing(answer, expected) == []


@pytest.mark.parametrize(("answer", "expected"), WRONG)
def test_a_lookalike_does_not_count(answer, expected):
    assert missing(answer, expected) == expected


def test_only_what_is_missing_is_named():
    assert missing("Ann and Bo", ["Ann", "Cy", "Bo"]) == ["Cy"]
