"""Questions across files of records, each as one plan."""

import json
from pathlib import Path

import pytest

from dagrep import FilesystemAgent

RECORDS = Path(__file__).parents[1] / "data/records"
TOWN = """SELECT town FROM 'members.txt' m JOIN 'boats.txt' b ON b.owner = m.id
    WHERE b.name = 'Tern'"""


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        (
            "SELECT sum(amount) FROM #node1 m JOIN 'payments.txt' p ON p.owner = m.id "
            "WHERE town = #node2.town GROUP BY m.id ORDER BY 1 DESC LIMIT 1",
            300.3,
        ),
        (
            "SELECT heading FROM #node1 WHERE town IN (#node2.town) "
            "AND id NOT IN (SELECT owner FROM 'boats.txt')",
            "Di Thorn",
        ),
        (
            "SELECT m.phone FROM #node1 m, 'payments.txt' p WHERE p.owner = m.id "
            "AND year(paid) = 2025 AND town = '#node2.town' ORDER BY born LIMIT 1",
            "0461234",
        ),
    ],
)
def test_one_plan_joins_files_and_results(query, answer):
    nodes = [
        {"id": "node1", "tool": "table", "args": {"path": "members.txt"}},
        {"id": "node2", "tool": "sql", "args": {"query": TOWN}},
        {"id": "node3", "tool": "sql", "args": {"query": query}},
    ]
    record = FilesystemAgent(RECORDS).run_plan(json.dumps({"nodes": nodes}))
    assert [list(row.values()) for row in record.nodes[-1].rows] == [[answer]]
