"""Writes a Llama-style checkpoint as a quantized GGUF file, one tensor in memory at a time."""

import errno
import logging
import math
import os
import shutil
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quant
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray

from dagrep.agent.local.checkpoint import Checkpoint, Tensor, damage_reported, unsupported

logger = logging.getLogger(__name__)

# Four bits halve the time of a large model, and ruin a small one that is quick anyway.
FOUR_BITS_FROM_PARAMETERS = 1_000_000_000
QUANT_BLOCK = 32


def convert(folder: Path, target: Path) -> None:
    checkpoint = Checkpoint.read(folder)
    with damage_reported(folder), closing(gguf.GGUFWriter(target, "llama")) as writer:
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
