"""The model server that recording and replay share."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from peers.agents import WARM_UP
from peers.wire import Pace, Reply, Request, paced, plain
from support.mock_openai import MockOpenAI, Refusal, Stream

# From a model's name and a plain request to a key and its reply, if there is one.
Replier = Callable[[str, Request], tuple[str, Reply | None]]
Meter = Callable[[str, int, int], None]


def serve(
    replier: Replier, pace: Pace, meter: Meter | None = None
) -> AbstractContextManager[MockOpenAI]:
    """`meter` is told the model's name and the tokens, in and out, of each call."""
    server = MockOpenAI()

    def respond(sent: Request) -> Stream | Refusal | str:
        arrived, request = time.monotonic(), plain(sent)
        server.requests.clear()
        if request["messages"][-1]["text"].endswith(WARM_UP):
            return "Yes."
        key, reply = replier(sent["model"], request)
        if reply is None:
            return Refusal(400, f"the transcript has no reply {key}")
        stream = paced(request, reply, key, pace, arrived)
        if meter:
            meter(sent["model"], *stream.usage)
        if not sent.get("stream"):
            for wait in filter(callable, stream.pieces):
                wait()
        return stream

    server.respond = respond
    return server
