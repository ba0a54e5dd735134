"""A format that dagrep does not know: a mark, and then `name=count` pairs spelled backwards."""

from dagrep.tools.formats.parts import Part
from dagrep.tools.formats.records import from_dicts

MARK = b"TOY!"


def toy(**counts):
    return MARK + " ".join(f"{name}={count}" for name, count in counts.items()).encode()[::-1]


def _pairs(data):
    return [pair.split("=") for pair in data.removeprefix(MARK)[::-1].decode().split()]


def read(data, max_bytes):
    return [Part(f"box {name}", f"{count} of {name}") for name, count in _pairs(data)]


def table(data, file):
    return from_dicts([{"name": name, "count": count} for name, count in _pairs(data)])
