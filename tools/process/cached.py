"""What a parser made of some bytes. Its key is their hash, so it cannot go stale."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from dagrep.tools.cache.call_cache import Stopwatch
from dagrep.tools.cache.store import Entry, Kind, key_of
from dagrep.tools.call.call import Call
from dagrep.tools.process.isolation import isolated

_MOST_BYTES = 32 << 20


@dataclass(frozen=True)
class About:
    kind: Kind
    # The files that the bytes came from, as rows give them.
    paths: Sequence[str]
    # Whether a piece of the output is fit to keep.
    sound: Callable[[bytes], bool] = lambda _: True


def parsed(
    call: Call, about: About, parse: Callable[..., Iterable[bytes]], data: bytes, **options: Any
) -> Generator[bytes, None, None]:
    """As `isolated`. The output is kept only if the parser, and the caller, get to its end."""
    cache, watch = call.cache, Stopwatch()
    if cache is None:
        yield from isolated(call, parse, data, **options)
        return
    key = _key(parse, hashlib.sha256(data).hexdigest(), options)
    if found := cache.store.get(key):
        cache.count(key, about.kind, "hits", found.cost_ms - watch.ms)
        yield from (found.data[start:end] for start, end in pairwise(found.value["edges"]))
        return
    cache.count(key, about.kind, "misses")
    kept: list[bytes] | None = []
    size = 0
    with closing(isolated(call, parse, data, **options)) as pieces:
        for piece in pieces:
            if (size := size + len(piece)) > _MOST_BYTES or not about.sound(piece):
                kept = None
            if kept is not None:
                kept.append(piece)
            yield piece
    if kept is not None:
        files = [str(call.sandbox.roots.real(path)) for path in about.paths]
        value = {"edges": list(accumulate(map(len, kept), initial=0)), "files": files}
        label = ", ".join(about.paths)[:200]
        cache.store.put(key, Entry(about.kind, label, value, watch.ms, b"".join(kept)))


def is_kept(call: Call, parse: Callable[..., Iterable[bytes]], digest: str, **options: Any) -> bool:
    """Whether `parsed` would find its output for the bytes with this SHA-256."""
    return call.cache is not None and call.cache.store.has(_key(parse, digest, options))


def _key(parse: Callable[..., Iterable[bytes]], digest: str, options: dict[str, Any]) -> str:
    return key_of(parse.__module__, digest, options)
