"""Lets a model at a shell be the model behind record.py.

relay.py DIR                   prints the pending request, whole
relay.py DIR <<'EOF' … EOF     replies to it, and prints what is new in the next
relay.py DIR --page N          prints another page of a long request
"""

import argparse
import json
import select
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

PAGE = 25_000
_WAIT_SECONDS = 100
_START_SECONDS = 30
_HOW_TO_CALL = (
    'To call tools, reply with one line for each call: {"tool": "NAME", "args": {…}}. '
    "The calls of one reply run in parallel. A reply without a call is your final answer."
)


@dataclass
class Shown:
    """What the model has been shown, kept between commands."""

    name: str = ""
    system: str = ""
    tools: list[str] = field(default_factory=list)
    messages: list[dict[str, str]] = field(default_factory=list)
    pages: list[str] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)

    def take(self, name: str, request: dict[str, Any]) -> None:
        system = "\n".join(m["text"] for m in request["messages"] if m["role"] == "system")
        messages = [m for m in request["messages"] if m["role"] != "system"]
        known = len(self.messages)
        goes_on = 0 < known < len(messages) and messages[:known] == self.messages
        parts = ["=== The conversation goes on" if goes_on else "=== Another conversation"]
        if system != self.system:
            parts.append(f"--- system\n{system}")
        elif system and not goes_on:
            parts.append("--- system: the same as before")
        if request["tools"] != self.tools:
            listed = [*request["tools"], _HOW_TO_CALL] if request["tools"] else ["none"]
            parts.append("\n".join(["--- tools", *listed]))
        elif request["tools"] and not goes_on:
            parts.append("--- tools: the same as before")
        # After the known messages comes the model's own reply.
        parts += [f"--- {m['role']}\n{m['text']}" for m in messages[goes_on * (known + 1) :]]
        self.name, self.system, self.tools, self.messages = name, system, request["tools"], messages
        self.pages = _paged("\n".join(parts))
        self.unread = list(range(1, len(self.pages) + 1))

    def page(self, number: int) -> str:
        if not 1 <= number <= len(self.pages):
            sys.exit(f"There is no page {number}. This request has {len(self.pages)}.")
        self.unread = [other for other in self.unread if other != number]
        end = "End of the request. Send your reply."
        if self.unread:
            end = f"Page {number} of {len(self.pages)}. Go on with --page {self.unread[0]}."
        return f"{self.pages[number - 1]}\n=== {end}"


def _paged(text: str) -> list[str]:
    pages, room = [], PAGE - 100
    while len(text) > room:
        cut = text.rfind("\n", room // 2, room) + 1 or room
        pages.append(text[:cut])
        text = text[cut:]
    return [*pages, text]


def parse_reply(written: str, has_tools: bool) -> dict[str, Any]:
    """A provider sends only well-formed calls, so a broken one is refused and costs nothing."""
    lines, calls = [], []
    for line in written.strip().split("\n"):
        if not (has_tools and line.replace(" ", "").startswith(('{"tool"', '{"name"', '{"args"'))):
            lines.append(line)
            continue
        try:
            call = json.loads(line)
        except ValueError as error:
            sys.exit(f"Nothing was sent. This call is not one line of JSON ({error}): {line}")
        if not (isinstance(call.get("tool"), str) and isinstance(call.get("args"), dict)):
            sys.exit(f"Nothing was sent. {_HOW_TO_CALL}")
        calls.append({"tool": call["tool"], "args": call["args"]})
    reply = {"text": "\n".join(lines).strip(), "calls": calls}
    return {name: value for name, value in reply.items() if value}


def submit(folder: Path, shown: Shown, written: str) -> None:
    file = folder / f"{shown.name}.reply"
    if not shown.name or file.exists():
        sys.exit("Nothing was sent: no request was shown. Run the command without a reply.")
    if shown.unread:
        sys.exit(f"Nothing was sent. First read the rest, with --page {shown.unread[0]}.")
    partial = file.with_suffix(".writing")
    partial.write_text(json.dumps(parse_reply(written, bool(shown.tools))))
    partial.replace(file)


def next_request(folder: Path, last: str) -> tuple[str, dict[str, Any]] | str:
    """A pending request, of the same conversation if it has one, or else why there is none."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < _WAIT_SECONDS:
        pending = [
            file
            for file in sorted(folder.glob("*.request"))
            if not file.with_suffix(".reply").exists() and file.exists()
        ]
        same = [file for file in pending if file.stem.split("_")[:2] == last.split("_")[:2]]
        # A moment's wait lets a conversation go on before a parallel one takes its turn.
        if same or (pending and (waited > 1 or not last or _moved_on(pending[0].stem, last))):
            file = (same or pending)[0]
            return file.stem, json.loads(file.read_text())
        if (folder / "done").exists():
            return "=== All done. There are no more requests."
        if waited > _START_SECONDS and not is_recording(folder):
            return "=== The recording has stopped. Your replies are kept. Report this."
        time.sleep(0.05)
    return "=== No request yet. Run the command again, without a reply."


def _moved_on(name: str, last: str) -> bool:
    return name.partition("_")[0] != last.partition("_")[0]


def is_recording(folder: Path) -> bool:
    try:
        with FileLock(folder / "recorder.lock", timeout=0):
            return False
    except Timeout:
        return True


def _standard_input() -> str:
    """A shell may leave it open with nothing to read."""
    ready = sys.stdin and not sys.stdin.isatty() and select.select([sys.stdin], [], [], 0.5)[0]
    return sys.stdin.read() if ready else ""


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--page", type=int)
    given = parser.parse_args()
    if not given.dir.is_dir():
        sys.exit(f"There is no recording in {given.dir}.")
    exchange(given.dir, given.page)


def exchange(folder: Path, page: int | None) -> None:
    """Send the reply on stdin, if there is one, and print the pending request."""
    state = folder / "shown.json"
    shown = Shown(**json.loads(state.read_text())) if state.exists() else Shown()
    if page is None:
        last = shown.name
        if (written := _standard_input()).strip():
            submit(folder, shown, written)
            shown.name = ""
        else:
            shown = Shown()
        state.write_text(json.dumps(asdict(shown)))
        found = next_request(folder, last)
        if isinstance(found, str):
            print(found)
            return
        shown.take(*found)
    print(shown.page(1 if page is None else page))
    state.write_text(json.dumps(asdict(shown)))


if __name__ == "__main__":
    main()
