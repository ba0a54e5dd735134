"""A scripted OpenAI-compatible server on a free loopback port."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT = object()  # drop the connection here
STALL = object()  # say nothing more until the server stops


@dataclass
class Stream:
    """A streamed reply, piece by piece.

    A piece is text, a delta, a whole chunk (a dict with "choices"), seconds to sleep, a function
    to call (which may block), CUT or STALL.
    """

    pieces: list
    finish: str | None = "stop"
    # Prompt and completion tokens. By default a quarter of the characters; False sends none.
    usage: tuple | bool = True


@dataclass
class Refusal:
    status: int
    message: str = "refused"
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)


def in_chunks(text, size=3):
    return Stream([text[start : start + size] for start in range(0, len(text), size)])


def tool_calls(*calls):
    """A reply that calls tools natively. Each call is a name and its arguments."""
    deltas = [
        {
            "index": index,
            "id": f"call_{name}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for index, (name, a) in enumerate(calls)
    ]
    return Stream([{"tool_calls": [delta]} for delta in deltas], finish="tool_calls")


class MockOpenAI:
    """Answers with `script` in order, or else with `respond(request)`."""

    def __init__(self, handler=None):
        self.script = []
        self.respond = lambda request: Refusal(400, "the script has no more replies")
        self.requests = []
        self.models = ["mock"]
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), handler or Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "test-key",
            "DAGREP_MODEL": "openai:mock",
        }

    def says(self, *replies):
        self.script += replies

    def told(self, index=-1):
        """All the text of one request."""
        return "\n".join(str(m.get("content")) for m in self.requests[index]["messages"])

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self.script.pop(0) if self.script else self.respond
        if problem := _malformed(request["messages"]):
            return Refusal(400, problem)
        reply = reply(request) if callable(reply) else reply
        return Stream([reply]) if isinstance(reply, str) else reply


def _malformed(messages):
    """What the strictest servers refuse."""
    unanswered, previous = set(), None
    for index, message in enumerate(messages):
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a tool message answers no call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "a tool call has no result"
        elif role == previous or (role == "system" and index):
            return "roles must alternate"
        unanswered |= {call["id"] for call in message.get("tool_calls") or ()}
        previous = role
    return None


class _Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        models = [m if isinstance(m, dict) else {"id": m} for m in self.server.mock.models]
        self._json(200, {"data": models})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"_path": self.path, "_headers": {k.lower(): v for k, v in self.headers.items()}}
        reply = self.server.mock.reply_to(request)
        if isinstance(reply, Refusal):
            error = {"message": reply.message, **reply.fields}
            self._json(reply.status, {"error": error}, reply.headers)
        elif request.get("stream"):
            self._stream(request, reply)
        else:
            self._whole(request, reply)

    def _json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _whole(self, request, reply):
        deltas = [piece for piece in reply.pieces if isinstance(piece, dict)]
        calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
        message = {"role": "assistant", "content": _text(reply), "tool_calls": calls or None}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish}
        self._json(200, {"id": "1", "choices": [choice], "usage": _usage(request, reply)})

    def _stream(self, request, reply):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in reply.pieces:
            if piece is CUT or piece is STALL:
                self.server.mock.stopping.wait(None if piece is STALL else 0)
                self.close_connection = True
                return
            if callable(piece):
                piece()
            elif isinstance(piece, int | float):
                self.server.mock.stopping.wait(piece)
            elif isinstance(piece, dict) and ("choices" in piece or "error" in piece):
                self._event(piece)
            else:
                delta = {"content": piece} if isinstance(piece, str) else piece
                self._event({"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]})
        if reply.finish:
            self._event({"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]})
        if reply.usage and request.get("stream_options", {}).get("include_usage"):
            self._event({"choices": [], "usage": _usage(request, reply)})
        self._chunk(b"data: [DONE]\n\n" if reply.finish else b": over\n\n")
        self._chunk(b"")

    def _event(self, chunk):
        self._chunk(f"data: {json.dumps({'id': '1', 'model': 'mock', **chunk})}\n\n".encode())

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _text(reply):
    return "".join(piece for piece in reply.pieces if isinstance(piece, str))


def _usage(request, reply):
    sent = json.dumps([request["messages"], request.get("tools", "")])
    default = (len(sent) // 4, len(_text(reply)) // 4 + 1)
    read, written = reply.usage if isinstance(reply.usage, tuple) else default
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
