"""Receives what the real LangSmith client sends, on a free loopback port."""

import json
import threading
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver:
    def __init__(self):
        self.runs = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.runs = self.runs
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def env(self):
        return {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": self.url,
            "LANGSMITH_API_KEY": "test-key",
            "LANGSMITH_DISABLE_RUN_COMPRESSION": "true",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._reply({"version": "0.12.0", "instance_flags": {}})

    def do_POST(self):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = message_from_bytes(head + self.rfile.read(int(self.headers["Content-Length"])))
        for part in form.get_payload():
            _, id, *field = part.get_param("name", header="content-disposition").split(".")
            value = json.loads(part.get_payload(decode=True))
            self.server.runs.setdefault(id, {}).update({field[0]: value} if field else value)
        self._reply({})

    def _reply(self, body):
        data = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
