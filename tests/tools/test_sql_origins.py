"""Where a query's rows came from, what may be wrong with them, and inputs of any size."""

import sys

import duckdb
import pytest

from dagrep.tools.call.call import Limits
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.origin import origin_of
from dagrep.tools.core.references import Data, Spliced

SALES = "Sales\n\nid,town,n,loss\n1,a,5,$2M\n2,b,7,$900K\n\n3,a,7,<10\n4,c,1,n/a\n"


@pytest.fixture
def sql(folder):
    folder.write({"s.csv": SALES, "t.csv": "town,land\nb,SE\na,NO\n"})
    return lambda query: folder.run("sql", query=query)


def spans(origins):
    return [each and f"{each.source[0]}{each.first_line}-{each.last_line}" for each in origins]


def values(result):
    return [tuple(row.values()) for row in result.rows]


@pytest.mark.parametrize(
    ("query", "own", "basis"),
    [
        ("SELECT * FROM s.csv WHERE town = 'a'", ["s4-4", "s7-7"], []),
        ("SELECT n + 1 FROM s.csv ORDER BY id DESC LIMIT 1", ["s8-8"], []),
        ("SELECT land FROM s.csv JOIN t.csv USING (town) WHERE id = 2", ["s5-5"], ["t2-2"]),
        ("SELECT sum(n) FROM s.csv", [None], ["s4-8"]),
        ("SELECT sum(n) FROM s.csv WHERE town = 'a'", [None], ["s4-4", "s7-7"]),
        ("SELECT DISTINCT n FROM s.csv WHERE n > 6", [None], ["s5-7"]),
        ("SELECT n FROM s.csv WHERE n = 7 GROUP BY ALL", [None], ["s5-7"]),
        (
            "SELECT count(*) FROM s.csv NATURAL JOIN t.csv WHERE land = 'SE'",
            [None],
            ["s5-5", "t2-2"],
        ),
        ("WITH w AS (FROM s.csv WHERE id = 4) SELECT max(n) FROM w", [None], ["s8-8"]),
        ("FROM t.csv WHERE town IN (SELECT town FROM s.csv WHERE id = 1)", ["t3-3"], ["s4-4"]),
        ("FROM s.csv WHERE id = 9", [], ["s4-8"]),
        ("SELECT 'x.py' AS path, 9 AS line", [None], []),
    ],
)
def test_origins(sql, query, own, basis):
    result = sql(query)
    assert (spans(map(origin_of, result.rows)), spans(result.basis)) == (own, basis)
    assert not any(name.startswith("_") for name in result.columns)


def test_rows_keep_their_origins_through_a_later_query(sql, folder):
    rows = Data("#a", folder.run("table", path="s.csv"))
    result = folder.run("sql", query=Spliced(("SELECT *, _line FROM ", rows, " WHERE id = 3")))
    assert (values(result), spans(map(origin_of, result.rows))) == (
        [(3, "a", 7, "<10", 7)],
        ["s7-7"],
    )


def test_path_and_line_come_only_when_named(sql, folder):
    assert sql("FROM t.csv WHERE _line = 3").rows == [{"town": "a", "land": "NO"}]
    both = "SELECT s._line, t._path, t.* FROM s.csv JOIN t.csv USING (town) WHERE id = 2"
    assert values(sql(both)) == [(5, "t.csv", "b", "SE")]
    assert values(sql("SELECT _path, max(_line) FROM '*.csv' GROUP BY 1 ORDER BY 1")) == [
        ("s.csv", 8),
        ("t.csv", 3),
    ]
    folder.write({"own.tsv": "_line\tpath\n99\tx\n"})
    assert sql("SELECT _line, path FROM own.tsv").rows == [{"_line": 99, "path": "x"}]


@pytest.mark.parametrize(
    ("query", "doubts"),
    [
        ("SELECT id FROM s.csv ORDER BY n DESC LIMIT 1", ["tie"]),
        ("SELECT town, count(*) c FROM s.csv GROUP BY 1 ORDER BY 2 LIMIT 1", ["tie"]),
        ("SELECT (SELECT id FROM s.csv ORDER BY n DESC LIMIT 1)", ["tie"]),
        ("SELECT id FROM s.csv ORDER BY n DESC LIMIT 1 OFFSET 1", ["tie"]),
        ("SELECT arg_max(id, n) FROM s.csv", ["tie"]),
        ("SELECT first(id ORDER BY n DESC) FROM s.csv", ["tie"]),
        ("SELECT mode(town) FROM s.csv WHERE id > 1", ["tie"]),
        ("SELECT id FROM s.csv QUALIFY row_number() OVER (ORDER BY n DESC) = 1", ["tie"]),
        ("FROM (SELECT id, row_number() OVER (ORDER BY -n) r FROM s.csv) WHERE r = 2", ["tie"]),
        ("SELECT id FROM s.csv ORDER BY n DESC LIMIT 1 OFFSET 2", []),
        ("SELECT town, arg_max(id, n), min_by(id, n), mode(town) FROM s.csv GROUP BY 1", []),
        ("SELECT id, row_number() OVER (ORDER BY n) FROM s.csv", []),
        ("FROM s.csv QUALIFY row_number() OVER (PARTITION BY town ORDER BY n) = 1", []),
        ("SELECT n FROM s.csv ORDER BY n DESC LIMIT 1", []),
        ("SELECT id FROM s.csv ORDER BY n DESC LIMIT 2", []),
        ("SELECT id FROM s.csv ORDER BY n DESC, id LIMIT 1", []),
        ("SELECT max(loss) FROM s.csv", ["stays_text"]),
        ("SELECT loss AS l FROM s.csv ORDER BY l", ["stays_text"]),
        ("SELECT id FROM s.csv WHERE loss > '5'", ["stays_text"]),
        ("SELECT loss, max(town) FROM s.csv WHERE loss <> '' GROUP BY 1", []),
        ("SELECT sum(TRY_CAST(loss AS INT)) FROM s.csv", ["cast_loss"]),
        ("SELECT id FROM s.csv WHERE TRY_CAST(loss AS INT) > 1", ["cast_loss"]),
        ("SELECT id FROM s.csv WHERE TRY_CAST(loss AS INT) IS NULL", []),
        ("SELECT sum(number(loss)) FROM s.csv", ["cast_loss"]),
        ("SELECT max(number(loss)) FROM s.csv WHERE id <> 3", []),
        ("SELECT sum(CAST(x AS INT)) FROM (VALUES (1.5)) v(x)", ["cast_loss"]),
    ],
)
def test_a_doubt_is_raised_only_where_the_result_depends_on_it(sql, query, doubts):
    assert [note.code for note in sql(query).notes if note.is_doubt] == doubts


def test_looking_for_a_tie_adds_no_row_or_column(sql):
    assert sql("SELECT id FROM s.csv ORDER BY -n, -id LIMIT 2 OFFSET 1").rows == [
        {"id": 2},
        {"id": 1},
    ]


def test_a_row_that_may_be_a_total_is_a_doubt_for_sums(folder):
    folder.write({"a.csv": "year,sex,n\n2020,M,1\n2020,Total,3\n2020,F,2\n"})
    for query, is_doubt in [
        ("sum(n) FROM a.csv WHERE year = 2020", True),
        ("sum(n) FROM a.csv WHERE sex <> 'Total'", False),
    ]:
        assert [note.is_doubt for note in folder.run("sql", query=f"SELECT {query}").notes] == [
            is_doubt
        ]


def test_number(sql):
    read = {
        "$275M": 275e6,
        "*8,097": 8097,
        "12 %": 12,
        "<10": 10,
        "$1,858.5M": 1858.5e6,
        "£5m": 5e6,
    }
    read |= {
        "5 m": 5,
        "(1,200)": -1200,
        "1.234,5": 1234.5,
        "12,5 €": 12.5,
        "1.234": 1.234,
        "-2k": -2e3,
    }
    read |= {"3.1 billion": 3.1e9, "1 234 567": 1234567, "12 MB": 12, "7[2]": 7, "0,125": 0.125}
    read |= dict.fromkeys(["", "M", "2024-01-05", "10 - 20", "room 5", "1.2.3"])
    result = sql(f"SELECT x, number(x) FROM unnest({list(read)}) v(x)")
    assert dict(values(result)) == read
    assert values(sql("SELECT number(1.234), number(NULL)")) == [(1.234, None)]


def test_an_unknown_column_in_group_by(sql):
    with pytest.raises(ToolError, match=r"^unknown column 'city'.*has town, land"):
        sql("SELECT city, count(*) FROM t.csv GROUP BY city")


def test_thousands_of_files_are_one_table(folder):
    folder.write({f"d/{n:04}.csv": f"k,n\na,{n}\nb,1\n" for n in range(1_100)})
    odd = {
        3: "k,n\na,3\nb,1\nTotal,4\n",
        4: "k,n\na,4\n\nb,1",
        5: "n;k\n5;a\n1;b\n",
        6: 'k,n\n"a\n",6\nb,1\n',
    }
    folder.write({f"d/{n:04}.csv": text for n, text in odd.items()})
    result = folder.run("sql", query="SELECT count(*), sum(n), count(DISTINCT path) FROM 'd'")
    assert values(result) == [(2_200, sum(range(1_100)) + 1_100, 1_100)]
    last = folder.run("sql", query="SELECT path, _line FROM 'd' WHERE n = 1099")
    assert values(last) == [("d/1099.csv", 2)]


def test_files_of_one_shape_may_differ_in_their_units(folder):
    folder.write({"a.csv": "k,n\na,$1\n", "b.csv": "k,n\nb,€2\n"})
    result = folder.run("sql", query="SELECT sum(n) FROM '*.csv'")
    assert (values(result), [n.code for n in result.notes if n.is_doubt]) == (
        [(3,)],
        ["mixed_units"],
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reads beyond the limit")
@pytest.mark.parametrize("middle", ["x ,1.25,1/2/2024", "x,1.255,13/2/2024", "x,n/a,1/2/2024"])
def test_a_file_beyond_the_limit_reads_as_within_it(folder, middle):
    half = "x,0.10,1/2/2024\r\n" * 35_000
    folder.write({"a.csv": f"Title\r\nk,n,day\r\n{half}{middle}\r\n{half}"})
    query = "SELECT k, sum(n), min(day), max(_line) FROM 'a.csv' GROUP BY k"
    within = folder.run("sql", query=query)
    folder.limits = Limits(max_unpacked_mb=1)
    beyond = folder.run("sql", query=query)
    assert (beyond.rows, [n.code for n in beyond.notes]) == (
        within.rows,
        [n.code for n in within.notes],
    )
    assert [each.source for each in beyond.basis] == ["a.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reads beyond the limit")
def test_limits_name_their_settings(folder):
    duckdb.sql("SELECT hash(range) h FROM range(200000)").write_parquet(f"{folder.root}/a.parquet")
    half = "x,1\n" * 200_000
    folder.write({"a.csv": f"k,n\n{half}y,2,3\n{half}"}).limits = Limits(
        max_unpacked_mb=1, max_sql_mb=100
    )
    assert values(folder.run("sql", query="SELECT count(h) FROM 'a.parquet'")) == [(200_000,)]
    with pytest.raises(ToolError, match=r"irregular.*DAGREP_MAX_UNPACKED_MB"):
        folder.run("sql", query="SELECT sum(n) FROM 'a.csv'")
    with pytest.raises(ToolError, match="DAGREP_MAX_SQL_MB"):
        folder.run("sql", query="SELECT len(list(range)) FROM range(100000000)")
