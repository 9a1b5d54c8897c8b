"""The scripted model of the fan-out case, on Chat Completions and on Responses.

It goes on only if the work was really done: a line of each file, and each report, must come back.
"""

import json
import re
import time
from uuid import uuid4

from tests.support.imitations.base import Imitation, Stream, event
from tests.support.model_server import delta

TASK = "Have one explorer look at each part of this project, then sum up."
ANSWER = "Every part was explored."
_PART = re.compile(r"Explore part (\d+) ")


class FanOut(Imitation):
    def __init__(self, contestant, parts, reply_seconds):
        super().__init__()
        self.parts = parts
        self.contestant = contestant
        self.reply_seconds = reply_seconds
        self.first_at = None
        self.first_requests = {}

    def answer(self, path, query, body):
        arrived = time.monotonic()
        if path not in _APIS:
            return self.not_found()
        self.first_at = self.first_at or arrived
        read, write = _APIS[path]
        messages = read(body)
        asked = _PART.search("".join(one["content"] for one in messages if one["role"] == "user"))
        request = {"messages": messages, "tools": body.get("tools", [])}
        self.first_requests.setdefault("explorer" if asked else "supervisor", request)
        results = [one["content"] for one in messages if one["role"] == "tool"]
        reply = self._explore(int(asked[1]), results) if asked else self._supervise(results)
        pieces = write(reply, len(json.dumps(request)) // 4)
        time.sleep(max(0, arrived + self.reply_seconds - time.monotonic()))
        return Stream(["".join(pieces)])

    def _report(self, part):
        return f"Part {part} holds code, see {self.parts[part].files[0].path}:1."

    def _explore(self, part, results):
        files = self.parts[part].files
        for file, result in zip(files, results, strict=False):
            if file.sign not in result:
                return f"A read failed: {result}"
        if len(results) == len(files):
            return self._report(part)
        return [self.contestant.read(files[len(results)].path)]

    def _supervise(self, results):
        if not results:
            return [self.contestant.delegate(part.task) for part in self.parts]
        if all(self._report(part) in "".join(results) for part in range(len(self.parts))):
            return ANSWER
        waits = self.contestant.wait(results) if len(results) == len(self.parts) else []
        return waits or f"Reports are missing: {results}"


def _text(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def _chat_messages(body):
    return [{"role": one["role"], "content": _text(one.get("content"))} for one in body["messages"]]


def _chat_stream(reply, tokens):
    if isinstance(reply, str):
        fields, finish = {"content": reply}, "stop"
    else:
        functions = [{"name": name, "arguments": json.dumps(values)} for name, values in reply]
        calls = [
            {"index": index, "id": uuid4().hex, "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
        fields, finish = {"tool_calls": calls}, "tool_calls"
    usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
    chunks = delta({"role": "assistant", **fields}), delta({}, finish) | {"usage": usage}
    return [*map(event, chunks), "data: [DONE]\n\n"]


def _responses_messages(body):
    return [
        {"role": one.get("role", "tool"), "content": _text(one.get("content", one.get("output")))}
        for one in body["input"]
        if one["type"] in ("message", "function_call_output")
    ]


def _responses_stream(reply, tokens):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        items = [{"type": "message", "role": "assistant", "content": content}]
    else:
        items = [_function_call(*call) for call in reply]
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    response = {"id": uuid4().hex}
    events = [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
    return [event(one, named=True) for one in events]


def _function_call(full_name, values):
    namespace, _, name = full_name.rpartition(".")
    call = {"type": "function_call", "call_id": uuid4().hex, "arguments": json.dumps(values)}
    return call | {"name": name, "namespace": namespace or None}


_APIS = {
    "/v1/chat/completions": (_chat_messages, _chat_stream),
    "/v1/responses": (_responses_messages, _responses_stream),
}
