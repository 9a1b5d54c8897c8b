"""Streaming Chat Completions, spoken directly: this is where servers deviate most."""

import json
from functools import partial
from typing import Any

import httpx2

from orchestrator.models.apis.draft import MAX_REPLY_CHARS, Draft, DraftCall
from orchestrator.models.apis.growing import GrowingHistory, turn_by_turn
from orchestrator.models.apis.history import arguments_text, data_url
from orchestrator.models.apis.transport import (
    http_client,
    post,
    present,
    read_chunk,
    read_to_the_end,
    text_of,
)
from orchestrator.models.prices import Counts
from orchestrator.models.provider import Endpoint, OnText, ServerFaultError
from orchestrator.models.servers.dialects import BROKEN_FINISH, EARLY_FINISH
from workers.protocol.messages import Message, Reply, Request, ToolSpec


class ChatCompletions:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = http_client(endpoint.base_url)
        self._history = GrowingHistory(turn_by_turn(partial(_wire_message, endpoint=endpoint)))

    async def complete(self, request: Request, on_chunk: OnText) -> Reply:
        endpoint = self._endpoint
        draft = Draft(endpoint, request, on_chunk)
        url = f"{endpoint.base_url}/chat/completions"
        async with post(self._client, endpoint, url, self._body(request)) as response:
            if "event-stream" in response.headers.get("content-type", ""):
                await self._read_events(response, draft)
            else:
                _add(draft, read_chunk(endpoint, await text_of(response)))
                draft.ended = True
            return draft.reply()

    async def aclose(self) -> None:
        await self._client.aclose()

    def _body(self, request: Request) -> bytes:
        wired = self._history.wire(request.messages)
        if request.opening:
            wired.latest.append({"role": "assistant", "content": request.opening})
        return wired.body("messages", _settings(request, self._endpoint))

    async def _read_events(self, response: httpx2.Response, draft: Draft) -> None:
        events = aiter(httpx2.EventSource(response, MAX_REPLY_CHARS))
        async for event in events:
            if event.data.strip() == "[DONE]":
                draft.ended = True
                await read_to_the_end(response, events)
                return
            if event.data.strip():
                _add(draft, read_chunk(self._endpoint, event.data))
            if draft.runaway:
                return


def _settings(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    schema = {
        "type": "json_schema",
        "json_schema": {"name": "reply", "schema": request.reply_schema},
    }
    cap = "max_completion_tokens" if "max_tokens" in endpoint.refused else "max_tokens"
    body = {
        "model": endpoint.model,
        "tools": wire_tools(request.tools),
        "response_format": schema if request.reply_schema else None,
        "temperature": request.temperature,
        "seed": request.seed,
        "stop": list(request.stop) or None,
        cap: request.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    return present(body, endpoint)


def wire_tools(tools: tuple[ToolSpec, ...]) -> list[dict[str, Any]] | None:
    fields = {"name", "description", "parameters"}
    return [{"type": "function", "function": t.model_dump(include=fields)} for t in tools] or None


def _wire_message(message: Message, endpoint: Endpoint) -> dict[str, Any]:
    entry: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.images:
        images = [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images]
        entry["content"] = [{"type": "text", "text": message.text}, *images]
    if message.answers:
        entry["tool_call_id"] = message.answers.id
    if message.calls:
        entry["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
            }
            for call in message.calls
        ]
        if endpoint.dialect.reasoning_field and "reasoning" in message.replay:
            entry[endpoint.dialect.reasoning_field] = message.replay["reasoning"]
    return entry


def _add(draft: Draft, chunk: dict[str, Any]) -> None:
    if usage := chunk.get("usage"):
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        draft.counts = Counts(
            input=usage.get("prompt_tokens") or 0,
            output=usage.get("completion_tokens") or 0,
            cache_read=cached or (chunk.get("timings") or {}).get("cache_n") or 0,
        )
    choice = (chunk.get("choices") or [{}])[0]
    if finish := choice.get("finish_reason"):
        if BROKEN_FINISH.search(finish):
            raise ServerFaultError(
                f"{draft.endpoint.base_url} ended its reply with {finish!r:.80}."
            )
        draft.ended, draft.cut_short = True, bool(EARLY_FINISH.search(finish))
    delta = choice.get("delta") or choice.get("message") or {}
    content = delta.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    draft.add(
        text=content,
        reasoning=delta.get("reasoning_content") or delta.get("reasoning") or "",
        arguments="".join(_add_call(draft.calls, part) for part in delta.get("tool_calls") or ()),
    )


def _add_call(calls: list[DraftCall], fragment: dict[str, Any]) -> str:
    function = fragment.get("function") or {}
    index, name = fragment.get("index"), function.get("name")
    call_id = str(fragment.get("id") or "")
    call = next((one for one in reversed(calls) if index in (None, one.index)), None)
    # Some servers put every call at index 0, or send no index: a new id or name starts one.
    if call is None or (call_id != call.id if call_id and call.id else name and call.name):
        call = DraftCall(call_id, index=index)
        calls.append(call)
    call.name = name or call.name
    arguments = function.get("arguments") or ""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call.arguments += text
    return text
