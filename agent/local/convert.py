"""From a Llama-style model in the Hugging Face layout to GGUF, one tensor in memory at a time."""

import errno
import json
import logging
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quant
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray

from dagrep.agent.errors import SetupError

# numpy has no bfloat16, which is the upper half of a float32.
STORED_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# SmolLM3 is a Llama that has no rotary positions in every fourth layer.
ARCHITECTURES = ("llama", "smollm3")
LLAMA_3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp knows each way of splitting text by a name.
PRE_TOKENIZERS = {
    ("Digits", "ByteLevel"): "smollm",
    ("ByteLevel",): "gpt-2",
    (LLAMA_3_SPLIT, "ByteLevel"): "llama-bpe",
}
logger = logging.getLogger(__name__)

# Four bits halve the time of a large model, and ruin a small one that is quick anyway.
FOUR_BITS_FROM_PARAMETERS = 1_000_000_000
QUANT_BLOCK = 32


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
            if config.get("model_type") not in ARCHITECTURES:
                raise unsupported(folder, f"its architecture is {config.get('model_type')}")
            rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
            if rope.get("rope_type", rope.get("type", "default")) != "default":
                raise unsupported(folder, "it scales its rotary positions")
            config.setdefault("rope_theta", rope.get("rope_theta", 10_000))

            tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
            splitter = tokenizer.get("pre_tokenizer") or {}
            steps = tuple(
                step.get("pattern", {}).get("Regex") or step.get("type")
                for step in splitter.get("pretokenizers", [splitter])
            )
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


def convert(folder: Path, target: Path) -> None:
    checkpoint = Checkpoint.read(folder)
    architecture = checkpoint.config["model_type"]
    with damage_reported(folder), closing(gguf.GGUFWriter(target, architecture)) as writer:
        _describe_model(writer, checkpoint)
        _describe_tokenizer(writer, checkpoint)
        layout = _lay_out(writer, checkpoint)
        logger.info(
            "Converting the model for llama.cpp, into %s. This happens once.", target.parent
        )
        size = sum(info.nbytes for info in writer.tensors[0].values())
        if size > shutil.disk_usage(target.parent).free:
            raise OSError(errno.ENOSPC, f"it needs {size / 1e6:.0f} MB", str(target.parent))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        # disable=None shows the bar on a terminal only.
        bar = tqdm(layout, "Converting", leave=False, disable=None)  # type: ignore[no-untyped-call]
        for tensor, quant in bar:
            writer.write_tensor_data(gguf.quantize(_values(tensor, checkpoint), quant))
    with target.open("rb+") as file:
        os.fsync(file.fileno())


def _describe_model(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    config = checkpoint.config
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    model, settings = checkpoint.tokenizer["model"], checkpoint.tokenizer_config
    entries = {index: (text, gguf.TokenType.NORMAL) for text, index in model["vocab"].items()}
    for added in checkpoint.tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        entries[added["id"]] = (added["content"], kind)
    vocabulary = [
        entries.get(index, (f"[PAD{index}]", gguf.TokenType.UNUSED))
        for index in range(checkpoint.config["vocab_size"])
    ]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(checkpoint.pre_tokenizer)
    writer.add_token_list([text for text, _ in vocabulary])
    writer.add_token_types([kind for _, kind in vocabulary])
    merges = model["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_chat_template(checkpoint.chat_template)
    writer.add_add_bos_token(bool(settings.get("add_bos_token")))
    if (start := checkpoint.config.get("bos_token_id")) is not None:
        writer.add_bos_token_id(start)
    end = checkpoint.config["eos_token_id"]
    writer.add_eos_token_id(end[-1] if isinstance(end, list) else end)


def _lay_out(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> list[tuple[Tensor, Quant]]:
    """Declare every tensor, since the file lists them all before the first one's numbers."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, checkpoint.config["num_hidden_layers"])
    tensors = [tensor for tensor in checkpoint.tensors() if not tensor.name.endswith("inv_freq")]
    large = sum(math.prod(tensor.shape) for tensor in tensors) >= FOUR_BITS_FROM_PARAMETERS
    layout = []
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if name is None:
            raise unsupported(checkpoint.folder, f"it has a tensor {tensor.name}")
        if len(tensor.shape) == 1 or tensor.shape[-1] % QUANT_BLOCK:
            quant = Quant.F32
        else:
            # The embeddings suffer most from rounding, so they keep eight bits.
            quant = Quant.Q4_0 if large and name.startswith("blk.") else Quant.Q8_0
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, quant))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, quant)
        layout.append((tensor, quant))
    return layout


def _values(tensor: Tensor, checkpoint: Checkpoint) -> NDArray[np.float32]:
    values, config = tensor.values(), checkpoint.config
    heads = config["num_attention_heads"]
    if tensor.name.endswith("k_proj.weight"):
        heads = config.get("num_key_value_heads") or heads
    elif not tensor.name.endswith("q_proj.weight"):
        return values
    # Rotary pairs lie in the two halves of a head here, and side by side in llama.cpp.
    return values.reshape(heads, 2, -1, values.shape[-1]).swapaxes(1, 2).reshape(values.shape)
