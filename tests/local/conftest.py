import importlib
import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from huggingface_hub import constants

from dagrep.agent.local.loading import load_local_model
from dagrep.agent.local.sources import locate

TINY_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def tiny_model_file(tmp_path_factory):
    """SmolLM2-135M as GGUF, converted once for all tests."""
    return locate(TINY_REPO, tmp_path_factory.mktemp("models"))[1]


@pytest.fixture(scope="session")
def tiny_model(tiny_model_file, tmp_path_factory):
    model = load_local_model(str(tiny_model_file), tmp_path_factory.mktemp("tiny_home"))
    yield model
    model.close()


@pytest.fixture
def toy_files():
    """The files of a checkpoint that is just large enough to convert."""
    shapes = {
        "model.embed_tokens.weight": (4, 32),
        "model.norm.weight": (32,),
        "model.layers.0.self_attn.q_proj.weight": (32, 32),
    }
    header, numbers = {}, b""
    for name, shape in shapes.items():
        data = np.ones(shape, "<f2").tobytes()
        offsets = [len(numbers), len(numbers) + len(data)]
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
        numbers += data
    text = json.dumps(header).encode()
    config = {
        "model_type": "llama",
        "vocab_size": 4,
        "max_position_embeddings": 64,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "rms_norm_eps": 1e-5,
        "eos_token_id": [2],
    }
    tokenizer = {
        "pre_tokenizer": {"type": "ByteLevel"},
        "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"chat_template": "{{ messages }}"}',
        "model.safetensors": len(text).to_bytes(8, "little") + text + numbers,
    }


class HubHandler(BaseHTTPRequestHandler):
    COMMIT = "c" * 40

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append(f"{self.command} {path}")
        repo, _, file = path.removeprefix("/api/models").lstrip("/").partition("/resolve/")
        files = self.server.repos.get(repo)
        if files is None or (file and self.server.gated):
            return self.send(self.server.refusal, b"")
        if file:
            return self.send(200, files[file.partition("/")[2]])
        siblings = [{"rfilename": name, "size": self.server.size} for name in files]
        listing = {"id": repo, "sha": self.COMMIT, "siblings": siblings}
        return self.send(200, json.dumps(listing).encode())

    do_HEAD = do_GET

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", self.COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def mock_hub(tmp_path):
    """A hub that serves `.repos` and refuses the rest, with an empty download cache."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.repos, server.requests = {}, []
    server.refusal, server.gated, server.size = 403, False, None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("HF_HOME", str(tmp_path / "hf"))
        patch.setenv("HF_HUB_CACHE", str(tmp_path / "hf" / "hub"))
        patch.delenv("HF_HUB_OFFLINE", raising=False)
        patch.delenv("HF_TOKEN", raising=False)
        importlib.reload(constants)  # it reads the environment on import
        yield server
    importlib.reload(constants)
    server.shutdown()
    server.server_close()
