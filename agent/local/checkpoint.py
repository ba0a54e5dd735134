"""Reads a Llama-style model in the Hugging Face layout, with numpy alone."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dagrep.agent.errors import SetupError

# numpy has no bfloat16, which is the upper half of a float32.
STORED_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# llama.cpp knows each way of splitting text by a name.
PRE_TOKENIZERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}


@dataclass(frozen=True)
class Tensor:
    name: str
    file: Path
    offset: int
    shape: tuple[int, ...]
    stored_type: str

    def values(self) -> NDArray[np.float32]:
        raw = np.fromfile(self.file, self.stored_type, math.prod(self.shape), offset=self.offset)
        if self.stored_type == STORED_TYPES["BF16"]:
            raw = np.left_shift(raw, 16, dtype=np.uint32).view(np.float32)
        return raw.astype(np.float32, copy=False).reshape(self.shape)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]
    tokenizer: dict[str, Any]
    tokenizer_config: dict[str, Any]
    pre_tokenizer: str
    chat_template: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read all but the weights. Raises SetupError for a model that would convert wrongly."""
        with damage_reported(folder):
            config = json.loads((folder / "config.json").read_bytes())
            if config.get("model_type") != "llama":
                raise unsupported(folder, f"its architecture is {config.get('model_type')}")
            rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
            if rope.get("rope_type", rope.get("type", "default")) != "default":
                raise unsupported(folder, "it scales its rotary positions")
            config.setdefault("rope_theta", rope.get("rope_theta", 10_000))

            tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
            splitter = tokenizer.get("pre_tokenizer") or {}
            steps = tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter]))
            if steps not in PRE_TOKENIZERS:
                raise unsupported(folder, "its tokenizer is of another kind")

            settings = json.loads((folder / "tokenizer_config.json").read_bytes())
            file = folder / "chat_template.jinja"
            template = file.read_text("utf-8") if file.exists() else settings.get("chat_template")
            if not isinstance(template, str):
                raise unsupported(folder, "it has no chat template")
        return cls(folder, config, tokenizer, settings, PRE_TOKENIZERS[steps], template)

    def tensors(self) -> Iterator[Tensor]:
        for file in sorted(self.folder.glob("model*.safetensors")):
            # The format: the header's length, the header as JSON, then the raw numbers.
            with file.open("rb") as stream:
                length = int.from_bytes(stream.read(8), "little")
                if length > file.stat().st_size:
                    raise ValueError(f"{file.name} is not a safetensors file")
                header = json.loads(stream.read(length))
            header.pop("__metadata__", None)
            for name, entry in header.items():
                if entry["dtype"] not in STORED_TYPES:
                    raise unsupported(self.folder, f"its weights are {entry['dtype']}")
                start, end = (8 + length + offset for offset in entry["data_offsets"])
                if end > file.stat().st_size:
                    raise ValueError(f"{file.name} is cut short")
                yield Tensor(name, file, start, tuple(entry["shape"]), STORED_TYPES[entry["dtype"]])


def unsupported(folder: Path, reason: str) -> SetupError:
    return SetupError(f"Cannot convert the model in {folder}: {reason}. Use a GGUF build of it.")


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, ValueError, KeyError) as error:
        raise SetupError(
            f"The model in {folder} is damaged or incomplete ({type(error).__name__}: {error}). "
            "Delete it and fetch it again."
        ) from error
