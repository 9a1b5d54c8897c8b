"""Converts a checkpoint from safetensors to quantised GGUF, without PyTorch."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantisation
from gguf import TokenType
from numpy.typing import NDArray

from orchestrator.models.embedded.quantising import quantise
from policies.errors import UsageError
from workers.protocol.events import Emit, Progress

DESCRIPTION = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# Four bits a weight ruin a model that is smaller than this.
_FOUR_BIT_FROM_WEIGHTS = 1_000_000_000


@dataclass(frozen=True)
class _Family:
    """Models whose tensors are laid out as Llama's are."""

    name: str
    splitters: tuple[str, ...]
    """The steps of its pre-tokenizer, which tell it from others of its architecture."""
    pre_tokenizer: str
    """llama.cpp's name for those steps."""


# By `model_type`, which for these is also the name of the GGUF architecture.
_FAMILIES = {
    "granite": _Family("Granite 3", ("ByteLevel",), "refact"),
    "smollm3": _Family("SmolLM3", ("Split", "ByteLevel"), "smaug-bpe"),
    "llama": _Family("SmolLM2", ("Digits", "ByteLevel"), "smollm"),
}


@dataclass(frozen=True)
class _Tensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read(self) -> NDArray[np.float32]:
        count = math.prod(self.shape)
        raw = np.fromfile(self.file, _STORED_AS[self.dtype], count, offset=self.offset)
        if self.dtype == "BF16":
            raw = (raw.astype(np.uint32) << 16).view(np.float32)
        return raw.astype(np.float32, copy=False).reshape(self.shape)


def describe(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's configuration and tokenizer, if they are of the kind that can be converted."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the model's description: {error}") from error
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter]))
    family = _FAMILIES.get(config.get("model_type"))
    if family is None or steps != family.splitters or config.get("rope_scaling"):
        known = ", ".join(one.name for one in _FAMILIES.values())
        raise UsageError(
            f"Only these families are converted from safetensors: {known}. "
            f"Name a GGUF build of this {config.get('model_type', 'unknown')} model."
        )
    return config, tokenizer


def convert(folder: Path, target: Path, name: str, emit: Emit) -> None:
    config, tokenizer = describe(folder)
    writer = gguf.GGUFWriter(target, config["model_type"])
    try:
        writer.add_name(name)
        _add_architecture(writer, config)
        _add_vocabulary(writer, _FAMILIES[config["model_type"]], tokenizer, folder)
        _write_tensors(writer, _tensors(folder), config, f"Converting {name}", emit)
    except (KeyError, ValueError) as error:
        raise UsageError(f"The checkpoint in {folder} is damaged: {error!r}") from error
    finally:
        writer.close()
    with target.open("rb") as written:
        os.fsync(written.fileno())


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_vocabulary(
    writer: gguf.GGUFWriter, family: _Family, tokenizer: dict[str, Any], folder: Path
) -> None:
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    # An added token such as <think> is only read as one token if it is marked as added.
    kinds = {
        token["content"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        for token in added
    }
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, TokenType.NORMAL) for token in tokens])
    # Merges, special tokens and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _tensors(folder: Path) -> list[_Tensor]:
    tensors = []
    for file in sorted(folder.glob("*.safetensors")):
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            header = json.loads(stream.read(min(length, file.stat().st_size)))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            offset = 8 + length + entry["data_offsets"][0]
            tensors.append(_Tensor(name, file, offset, entry["dtype"], tuple(entry["shape"])))
    return tensors


def _write_tensors(
    writer: gguf.GGUFWriter, tensors: list[_Tensor], config: dict[str, Any], task: str, emit: Emit
) -> None:
    """All headers first, then one tensor at a time, so that memory holds only one."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    total = sum(math.prod(tensor.shape) for tensor in tensors)
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise KeyError(tensor.name)
        kind = _quantisation(tensor, total)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    if any(_quantisation(tensor, total) == Quantisation.Q4_K for tensor in tensors):
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_S)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done = 0
    for tensor in tensors:
        emit(Progress(task=task, done=done, total=total))
        values = _reordered(tensor, config)
        writer.write_tensor_data(quantise(values, _quantisation(tensor, total)))
        done += values.size
    emit(Progress(task=task, done=total, total=total))


def _quantisation(tensor: _Tensor, total_weights: int) -> Quantisation:
    kinds = [Quantisation.Q8_0]
    if total_weights >= _FOUR_BIT_FROM_WEIGHTS and ".layers." in tensor.name:
        kinds = [Quantisation.Q4_K, Quantisation.Q4_0]
    fitting = (one for one in kinds if tensor.shape[-1] % gguf.GGML_QUANT_SIZES[one][0] == 0)
    return next(fitting, Quantisation.F32) if len(tensor.shape) > 1 else Quantisation.F32


def _reordered(tensor: _Tensor, config: dict[str, Any]) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring rows of a head, where the checkpoint pairs its two halves."""
    values = tensor.read()
    if ".q_proj." in tensor.name:
        heads = config["num_attention_heads"]
    elif ".k_proj." in tensor.name:
        heads = config["num_key_value_heads"]
    else:
        return values
    return values.reshape(heads, 2, -1, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)
