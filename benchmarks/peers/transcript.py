"""What a model replied to one agent on one question. Requests are kept only as digests."""

import hashlib
import json
import re
import threading
from collections import Counter
from pathlib import Path
from typing import Any

from peers.wire import Reply, Request

_TODAY = re.compile(r"Today is \d{4}-\d\d-\d\d")


class Transcript:
    """Finds a reply by the conversation that it is in and its turn there.

    So parallel requests may come in any order, and a reworded prompt still finds its reply.
    """

    def __init__(self, folder: Path, agent: str, question_id: str, question: str = "") -> None:
        self._question = question
        self.file = folder / agent / f"{question_id}.json"
        stored = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.finished: bool = stored.get("finished", False)
        self.replies: dict[str, Reply] = stored.get("replies", {})
        self._asked: Counter[str] = Counter()
        self._used: set[str] = set()
        self._lock = threading.Lock()

    def key(self, request: Request) -> str:
        """Call it once for each request: one that is repeated gets a key of its own."""
        opening = next(m["text"] for m in request["messages"] if m["role"] == "user")
        if opening.endswith(f"</data>\n\n{self._question}"):  # after dagrep's first look
            opening = self._question
        turn = 1 + sum(message["role"] == "assistant" for message in request["messages"])
        place = f"{_digest([opening, str(bool(request['tools']))])}_{turn}"
        with self._lock:
            self._asked[place] += 1
            key = place + "r" * (self._asked[place] - 1)
            self._used.add(key)
        return key

    def unused(self) -> list[str]:
        return sorted(self.replies.keys() - self._used)

    def add(self, key: str, request: Request, reply: Reply) -> None:
        with self._lock:
            self.replies[key] = reply | seen(request)
            self._save()

    def finish(self) -> None:
        self.finished = True
        self._save()

    def _save(self) -> None:
        lines = (f"{json.dumps(key)}: {json.dumps(reply)}" for key, reply in self.replies.items())
        head = f'{{"finished": {json.dumps(self.finished)}, "replies": {{\n'
        write_whole(self.file, head + ",\n".join(lines) + "\n}}\n")


def seen(request: Request) -> dict[str, str]:
    """Digests of the prompt and of the tools' results. Neither the date nor line order counts."""
    prompt, results = list(request["tools"]), []
    for message in request["messages"]:
        if message["role"] == "system":
            prompt.append(_TODAY.sub("", message["text"]))
        elif message["role"] != "assistant":
            results += sorted(message["text"].splitlines())
    return {"prompt": _digest(prompt), "results": _digest(results)}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]


def write_whole(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    partial.write_text(text)
    partial.replace(file)
