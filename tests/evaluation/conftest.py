import json
import threading
from collections import defaultdict
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import pytest
from langsmith import utils

STAMPS = {"created_at": "2025-01-01T00:00:00Z", "start_time": "2025-01-01T00:00:00Z"}


class Experiments(BaseHTTPRequestHandler):
    """The part of LangSmith's API that keeps data sets, experiments, runs and feedback."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, kept = urlsplit(self.path), self.server.kept
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path == "/info":
            flags = {"dataset_examples_multipart_enabled": True}
            self._reply({"version": "0.12.0", "instance_flags": flags})
        elif url.path == "/datasets":
            self._reply([d for d in kept["datasets"] if d["name"] == query["name"]])
        elif url.path == "/examples":
            self._reply([e for e in kept["examples"] if e["dataset_id"] == query["dataset"]])
        else:
            self._reply(kept[url.path.strip("/")])

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        *before, name = urlsplit(self.path).path.split("/")
        if name == self.server.refuses:
            self._reply({"detail": "not allowed"}, 403)
        elif name == "examples":
            self._keep_examples(before[-1], data)
        else:
            item = {"id": str(uuid4()), "tenant_id": str(uuid4()), **STAMPS, **json.loads(data)}
            self.server.kept[name].append(item)
            self._reply(item)

    def _keep_examples(self, dataset, data):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        examples = {}
        for part in message_from_bytes(head + data).get_payload():
            id, _, field = part.get_param("name", header="content-disposition").partition(".")
            example = examples.setdefault(id, {"id": id, "dataset_id": dataset, **STAMPS})
            example[field or "about"] = json.loads(part.get_payload(decode=True))
        self.server.kept["examples"] += examples.values()
        self._reply({"count": len(examples), "example_ids": list(examples)})

    def _reply(self, body, status=200):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


@pytest.fixture(autouse=True)
def fresh_langsmith_variables():
    utils.get_env_var.cache_clear()
    yield
    utils.get_env_var.cache_clear()


@pytest.fixture
def langsmith(home, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Experiments) as server:
        server.kept, server.refuses = defaultdict(list), None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("LANGSMITH_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("LANGSMITH_API_KEY", "test-key")
        yield server
        server.shutdown()
