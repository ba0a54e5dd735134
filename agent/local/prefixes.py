"""The model's state after reading a system message, kept on disk for later processes.

On a small CPU, reading the system message takes many seconds and restoring it a blink.
"""

import hashlib
import logging
import secrets
import time
import zlib
from collections.abc import Generator
from contextlib import suppress
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

from dagrep.agent.local.server import Json, RequestError, Server

logger = logging.getLogger(__name__)

MAX_STATES = 4  # each can take 200 MB
MIN_CHARACTERS = 400  # a shorter message is not worth a file
ABANDONED_SECONDS = 3600


class Prefixes:
    """Serves one call at a time, as the server has one slot."""

    def __init__(self, server: Server, folder: Path) -> None:
        self._server = server
        self._folder = folder
        file = server.model.resolve()
        stat = file.stat()
        self._identity = (str(file), stat.st_size, stat.st_mtime_ns, version("xllamacpp"))
        self._live: tuple[int, list[Json]] | None = None

    def prepare(self, opening: list[Json]) -> Generator[Json]:
        """Put the state after these turns into the slot, yielding progress if it must be read."""
        wanted = (self._server.process.pid, opening)
        if self._live == wanted:
            return  # and whatever followed it in the last call is still there too
        self._live = None
        if sum(len(turn["content"]) for turn in opening) < MIN_CHARACTERS:
            return
        tokens = self._tokens(opening)  # some chat templates put today's date among them
        key = hashlib.sha256(repr((self._identity, tokens)).encode()).hexdigest()[:32]
        if not self._restore(key):
            logger.info("The local model is reading its instructions; later runs skip this.")
            yield from self._server.complete({"prompt": tokens, "n_predict": 0})
            self._save(key)
        self._live = wanted

    def _tokens(self, opening: list[Json]) -> list[int]:
        """What two conversations with this opening share, whatever the chat template."""
        conversations = []
        for question in ("a", "1"):
            messages = [*opening, {"role": "user", "content": question}]
            body = {"content": self._server.render(messages), "add_special": True}
            conversations.append(self._server.ask("/tokenize", body)["tokens"])
        pairs = zip(*conversations, strict=False)
        return [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]

    def _restore(self, key: str) -> bool:
        for file in self._folder.glob(f"{key}-*.kv"):
            try:
                # llama.cpp notices a short file, but would compute with garbled numbers.
                if file.name == f"{key}-{_checksum(file)}.kv":
                    self._server.ask("/slots/0?action=restore", {"filename": file.name})
                    file.touch()
                    return True
            except (OSError, RequestError) as error:
                logger.debug("Cannot restore %s: %s", file, error)
            with suppress(OSError):
                file.unlink()
        return False

    def _save(self, key: str) -> None:
        draft = self._folder / f"{secrets.token_hex(8)}.part"
        try:
            draft.touch(mode=0o600)
            self._server.ask("/slots/0?action=save", {"filename": draft.name})
            draft.replace(self._folder / f"{key}-{_checksum(draft)}.kv")
            self._prune()
        except (OSError, RequestError) as error:
            logger.warning("The next start will be slow too: cannot write %s (%s).", draft, error)
        finally:
            with suppress(OSError):
                draft.unlink()

    def _prune(self) -> None:
        with suppress(FileNotFoundError):  # another process is pruning too
            states = sorted(self._folder.glob("*.kv"), key=lambda file: file.stat().st_mtime_ns)
            for file in states[:-MAX_STATES]:
                file.unlink()
            for file in self._folder.glob("*.part"):
                if time.time() - file.stat().st_mtime > ABANDONED_SECONDS:
                    file.unlink()


def _checksum(file: Path) -> str:
    value = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"
