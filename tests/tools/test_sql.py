import re
import threading

import pytest

from dagrep.tools.call.call import Limits
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result
from dagrep.tools.tables.sql import is_volatile

AWKWARD = "o'b%_.\\ --"
RESULTS = {
    "people": Result(
        [
            {"id": 1, "name": AWKWARD, "zip": "12", "seen": "2024-05-06T07:08:09"},
            {"id": 2, "name": " Bo", "zip": "", "seen": None},
        ]
    ),
    "one": Result([{"id": 2, "name": AWKWARD, "path": "sales.csv", "day": "2024-02-01"}]),
    "ids": Result([{"id": 1}, {"id": None}]),
    "none": Result([], ("id", "name")),
}


@pytest.fixture
def sql(folder):
    folder.write({"sales.csv": "ID,Amount,day\n1,0.1,2024-01-05\n1,0.2,2024-02-01\n2,5,2023-01-01"})

    def run(query, call=None):
        parts = [
            Data(part, RESULTS[part[1:].partition(".")[0]], part.partition(".")[2] or None)
            if part.startswith("#")
            else part
            for part in re.split(r"(#\w+(?:\.\w+)?)", query)
        ]
        return folder.run("sql", call, query=Spliced(tuple(parts)))

    return run


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("SELECT sum(amount) FROM 'sales.csv' WHERE id = 1;", [0.3]),
        ("SELECT sales.id FROM sales.csv WHERE day LIKE '2023%'", [2]),
        ("SELECT count(*) FROM Read_CSV_auto('./sales.csv')", [3]),
        ("SELECT count(*) FROM read_csv('sales.csv', header=false)", [4]),
        ("SELECT max(amount) FROM read_csv('sales.csv', all_varchar=true)", ["5"]),
        ("```sql\nSELECT count(*) FROM sales -- all\n```", [3]),
        ("SELECT DISTINCT path FROM '*.csv'", ["sales.csv"]),
        ("SELECT column_type FROM (DESCRIBE 'sales.csv')", ["BIGINT", "DECIMAL(38,1)", "DATE"]),
        ("SELECT name FROM #people JOIN 'sales.csv' USING (id) WHERE amount > 1", [" Bo"]),
        ("SELECT #people.zip FROM #people JOIN #ids ON #people.id = #ids.id", ["12"]),
        ('SELECT #ids.* FROM "#ids"', [1, None]),
        ("SELECT amount FROM 'sales.csv' WHERE id = #one.id", [5]),
        ("SELECT amount FROM 'sales.csv' WHERE day = '#one.day'", [0.2]),
        ("SELECT amount FROM 'sales.csv' WHERE day > DATE '#one.day' - 1", [0.2]),
        ("SELECT amount FROM 'sales.csv' WHERE id NOT IN (#ids.id)", [5]),
        ("SELECT amount FROM 'sales.csv' WHERE id NOT IN #ids", [5]),
        ("SELECT count(*) FROM 'sales.csv' WHERE id IN ('#ids.id', 2)", [3]),
        ("SELECT count(*) FROM 'sales.csv' WHERE id = ANY(#ids.id)", [2]),
        ("SELECT count(*) FROM 'sales.csv' WHERE id IN (#none.id) OR id = #none.id", [0]),
        ("SELECT count(*) FROM #none WHERE name = 'x' AND id > 1 AND lower(name) = 'x'", [0]),
        ("SELECT count(*) FROM '#one.path'", [3]),
        ("SELECT id FROM 'sales.csv' LIMIT #one.id", [1, 1]),
        ("SELECT '<#one.name>' /* #ids.id */", [f"<{AWKWARD}>"]),
        ("SELECT id FROM #people WHERE name LIKE '%#one.name%'", [1]),
        ("SELECT 'o''bxx.\\ --' LIKE '#one.name'", [False]),
        ("SELECT id FROM #people WHERE regexp_matches(name, '^#one.name$')", [1]),
        ("SELECT regexp_matches('x', '#none.name')", [False]),
        ("SELECT contains(#one.name, 'b')", [True]),
        ("SELECT year(seen) FROM #people", [2024, None]),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2) FROM n",
            [1, 2],
        ),
    ],
)
def test_queries(sql, query, values):
    result = sql(query)
    assert result.column(result.columns[0]) == values


def test_an_earlier_result_comes_out_as_it_went_in(sql):
    assert sql("FROM #people").rows == RESULTS["people"].rows
    assert sql("FROM #none").columns == ("id", "name")


def test_values_are_json_scalars_under_distinct_names(sql):
    query = "SELECT 1.5 a, [1] a, {'b': 2} s, 'nan'::DOUBLE n, INTERVAL 1 DAY i, 2::HUGEINT h"
    assert sql(f"{query}, amount FROM 'sales.csv' LIMIT 1").rows == [
        {"a": 1.5, "a_1": "[1]", "s": '{"b":2}', "n": None, "i": "1 day", "h": 2, "amount": 0.1}
    ]
    assert isinstance(sql("SELECT now() t").rows[0]["t"], str)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("COPY (SELECT 1) TO 'out.csv'", "only one SELECT"),
        ("SELECT 1; SELECT 2", "only one SELECT"),
        ("INSTALL httpfs", "only one SELECT"),
        ("SET threads = 1", "only one SELECT"),
        ("SHOW TABLES", "only one SELECT"),
        ("", "only one SELECT"),
        ("FROM read_text('sales.csv')", "not available"),
        ("FROM query('SELECT 1')", "not available"),
        ("SELECT getenv('HOME')", "not available"),
        ("FROM duckdb_settings", "unknown table"),
        ("FROM '../outside.csv'", "nothing outside is read"),
        ("FROM read_csv('.env')", "withheld"),
        ("FROM 'file:///sales.csv'", "nothing else is read"),
        ("FROM '*.tsv'", "no data files"),
        ("SELEC 1", "syntax error"),
        ("SELECT ?", "has a parameter"),
        ("SELECT amont FROM 'sales.csv'", r"did you mean 'Amount'\? \(sales.csv has ID, Amount"),
        ("SELECT s.amont FROM 'sales.csv' s", "did you mean 'Amount'"),
        ("SELECT sum(name) FROM #people", r"sum\(VARCHAR\)"),
        ("SELECT 1 WHERE 1 = #ids.id", r"use IN \(#ids.id\)"),
        ("SELECT 1 WHERE 1 IN (#people)", "name one"),
        ("SELECT 1 AS #one.name", "is data"),
    ],
)
def test_refusals_are_short_and_name_the_cause(sql, folder, query, message):
    folder.write({".env": "a,b\n1,2\n", "../outside.csv": "a,b\n1,2\n"})
    with pytest.raises(ToolError, match=message) as caught:
        sql(query)
    assert len(str(caught.value)) < 250
    assert "\n" not in str(caught.value)
    assert not (folder.root / "out.csv").exists()


def test_a_glob_leaves_out_what_is_denied(sql, folder):
    folder.write({"private.csv": "id\n99\n"}).options = {"deny": ["private.csv"]}
    result = sql("SELECT max(id) m FROM '*.csv'")
    assert result.rows == [{"m": 2}]
    assert "Withheld" in result.note_texts[0]


def test_a_stop_ends_an_endless_query(sql, folder):
    call = folder.call()
    threading.Timer(0.3, call.stop).start()
    result = sql("SELECT sum(hash(range)) FROM range(1000000000000000)", call)
    assert (result.rows, result.complete) == ([], False)


def test_rows_are_bounded(sql, folder):
    folder.limits = Limits(max_rows=5)
    result = sql("FROM range(1000000000000)")
    assert (len(result.rows), result.complete) == (5, False)


@pytest.mark.parametrize(
    "query",
    ["NOW()", "current_date", "random ()", "age(born)", "uuid()", "1 FROM t USING /**/ SAMPLE 5"],
)
def test_the_clock_and_chance_are_noticed(query):
    assert is_volatile(f"SELECT {query}")
    assert not is_volatile("SELECT age, random, to_timestamp(0) FROM 'today.csv'")
