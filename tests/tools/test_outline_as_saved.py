"""outline and search give a file, however it was saved, the result of its clean twin."""

import gzip
import json
import unicodedata

import pytest

CODE = 'class Café:\n    def prépare(self):\n        return "crème brûlée à la française"\n'
SAVED = {
    "bom": ("a.py", CODE.encode("utf-8-sig")),
    "crlf": ("a.py", CODE.replace("\n", "\r\n").encode()),
    "cr": ("a.py", CODE.replace("\n", "\r").encode()),
    "utf-16": ("a.py", CODE.encode("utf-16")),
    "utf-16 without a mark": ("a.py", CODE.encode("utf-16-le")),
    "windows-1252": ("a.py", CODE.encode("cp1252")),
    "decomposed": ("a.py", unicodedata.normalize("NFD", CODE).encode()),
    "gzip": ("a.py.gz", gzip.compress(CODE.encode())),
    "upper-case suffix": ("A.PY", CODE.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_code_as_saved(folder, either_search, way):
    folder.write(dict([SAVED[way]]))
    (defined,) = folder.run("outline", name="Café.prépare").rows
    (found,) = folder.run("search", query="brulee").rows
    method = "\n".join(CODE.splitlines()[1:])
    for row in (defined, found):
        assert (row["line"], row["end_line"], row["text"]) == (2, 3, method)
    assert found["section"] == "Café.prépare"


def test_a_document_is_outlined_by_its_own_parts(folder, either_search):
    cells = [{"source": "# Intro\nwords"}, {"source": "feed(walrus)"}]
    folder.write({"a.ipynb": json.dumps({"nbformat": 4, "cells": cells})})
    rows = folder.run("outline").rows
    assert [(r["name"], r["line"], r["end_line"]) for r in rows] == [
        ("cell 1", 1, 2),
        ("cell 2", 3, 3),
    ]
    assert folder.texts("outline", name="Cell 2") == ["feed(walrus)"]
    assert folder.run("search", query="walrus").column("section") == ["cell 2"]
