"""How each server deviates. Every such fact is here, as data."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dialect:
    name: str
    title: str
    api: Literal["chat", "ollama", "responses", "messages"] = "chat"
    ports: tuple[int, ...] = ()
    """Where discovery looks for it on this machine."""
    address: str = ""
    """The base URL of a maker's own API."""
    model_names: str = ""
    """A pattern for the names of that maker's models."""
    slots: int | None = None
    """Requests that it serves at once, unless it says otherwise."""
    shared_cache_slots: tuple[int, ...] = ()
    """Slot counts at which the slots may share one window, though each advertises all of it."""
    cache_per_slot: bool = False
    """Another agent's request displaces the prompt that a slot has cached."""
    any_model_name: bool = False
    """It serves its one model whatever name a request gives."""
    may_truncate: bool = False
    """It may cut a long prompt and still answer 200."""
    continues_reply: bool = False
    """It carries on from a trailing assistant message."""
    reasoning_field: str = ""
    """Where the reasoning of earlier steps goes back, for templates that use it."""
    json_in_reasoning: bool = False
    """A reply that follows a schema may arrive as reasoning, with no content."""
    silent_seconds: float = 0
    """How long a healthy stream may pause, unless the user sets a stall timeout."""
    thinking_tokens: int = 0
    """Added to a reply's cap, because hidden reasoning counts against it."""
    key_variable: str = "OPENAI_API_KEY"
    makers_own: bool = False
    """Its tool calls work, and it can be told to make none while their definitions stay cached."""
    self_hosted: bool = True
    """No list price applies, whatever the model is called."""


GENERIC = Dialect("generic", "an OpenAI-compatible server", may_truncate=True, self_hosted=False)
LM_STUDIO = Dialect(
    "lmstudio",
    "LM Studio",
    ports=(1234,),
    slots=4,
    shared_cache_slots=tuple(range(2, 257)),
    cache_per_slot=True,
    may_truncate=True,
    json_in_reasoning=True,
)
OLLAMA = Dialect(
    "ollama",
    "Ollama",
    api="ollama",
    ports=(11434,),
    slots=1,
    cache_per_slot=True,
    # Versions that predate the `truncate` field ignore it.
    may_truncate=True,
    reasoning_field="thinking",
    # A tool call is sent only once it is complete.
    silent_seconds=300,
)
LLAMA_SERVER = Dialect(
    "llama-server",
    "llama-server",
    ports=(9931, 8080),
    shared_cache_slots=(4,),
    cache_per_slot=True,
    any_model_name=True,
    continues_reply=True,
    reasoning_field="reasoning_content",
)
VLLM = Dialect("vllm", "vLLM", ports=(8000,), reasoning_field="reasoning")
OPENAI = Dialect(
    "openai",
    "OpenAI",
    api="responses",
    address="https://api.openai.com/v1",
    model_names=r"gpt-(?!oss)|chatgpt-|codex-|o\d",
    silent_seconds=300,
    thinking_tokens=8_000,
    makers_own=True,
    self_hosted=False,
)
ANTHROPIC = Dialect(
    "anthropic",
    "Anthropic",
    api="messages",
    address="https://api.anthropic.com",
    model_names=r"claude-",
    key_variable="ANTHROPIC_API_KEY",
    silent_seconds=300,
    thinking_tokens=8_000,
    makers_own=True,
    self_hosted=False,
)
DIALECTS = {
    dialect.name: dialect
    for dialect in (LM_STUDIO, OLLAMA, LLAMA_SERVER, VLLM, OPENAI, ANTHROPIC, GENERIC)
}


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Errors are matched whatever the dialect, because proxies pass on the words of the server behind.
OVERFLOW = _any_of(
    r"trying to keep the first \d+ tokens",  # LM Studio
    r"cannot truncate prompt with n_keep",
    r"(greater|longer) than the context length",  # LM Studio, Ollama
    r"exceed_context_size_error",  # llama-server
    r"exceed\w* (the )?(available )?context",  # llama-server, Ollama, OpenAI, Anthropic
    r"maximum context length",  # vLLM, OpenAI
    r"context.length.exceeded",
    r"input tokens exceed the configured limit",
    r"prompt is too long",  # Anthropic
    r"request_too_large",
)
STATED_WINDOW = _any_of(
    r"n_ctx\W{1,4}(\d+)",
    r"context length of only (\d+)",
    r"available context size \((\d+)",
    r"maximum context length is (\d+)",
    r"configured limit of (\d+)",
    r"> (\d+) maximum",
    r"context limit: \d+ \+ \d+ > (\d+)",
)
SHARED_CACHE_FULL = _any_of(
    r"context size has been exceeded", r"failed to find (a memory slot|free space in the kv cache)"
)
OUT_OF_CREDIT = _any_of(
    r"insufficient_quota", r"credit.balance", r"spend.limit", r"billing_(hard_limit|error)"
)
NO_TOOL_SUPPORT = _any_of(
    r"not support tools",  # Ollama
    r"enable-auto-tool-choice",  # vLLM
    r"--jinja",  # llama-server
    r"tools? .{0,30}not supported",
)
EARLY_FINISH = _any_of(r"length", r"max_?tokens", r"filter", r"safety", r"abort", r"cancel")
BROKEN_FINISH = _any_of(r"error", r"insufficient_system_resource")  # Mistral, DeepSeek
NO_GRAMMAR = _any_of(r"response_format", r"json_schema", r"output_config", r"text\.format")
NO_SUCH_PATH = _any_of(r"unexpected endpoint or method")  # LM Studio, with status 200
NO_SUCH_MODEL = _any_of(
    r"model.{0,120}(not.found|does not exist)",
    r"(unknown|invalid) model",
    r"not_found_error.*model",
)


def _refused(parameter: str) -> re.Pattern[str]:
    refusal = r"(unsupported|not support|unrecognized|unknown|not permitted|deprecated)"
    name = rf"[\s'\"`]{parameter}\b"
    return _any_of(rf"{refusal}.{{0,60}}{name}", rf"{name}.{{0,60}}{refusal}")


# What a request can do without, and the words in which servers refuse it.
DISPENSABLE = {
    "thinking": _any_of(
        r"bound to a different conversation",
        r"invalid .?signature.? in .?thinking",
        r"invalid_encrypted_content",
    ),
    "opening": _any_of(r"prefill is incompatible"),
    "images": _any_of(r"image.{0,30}not supported", r"not support (image|multimodal|vision)"),
    "include": _any_of(r"encrypted content is not supported"),
    **{
        parameter: _refused(parameter)
        for parameter in ("max_tokens", "temperature", "seed", "stop", "stream_options")
    },
}
