"""A scripted Chat Completions server on loopback. It is the only thing that tests fake.

A script is either a list of replies, given out in order, or a function from a request to a reply.
"""

import json
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Scripted:
    text: str = ""
    calls: tuple = ()
    finish: str | None = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    hang: bool = False
    """Send one chunk, then nothing, until the client goes away."""
    chunks: list | None = None
    """Raw chunks to send in place of the usual ones."""
    prompt_tokens: int | None = None


def says(text, **more):
    return Scripted(text=text, **more)


def calls(name, /, **arguments):
    return Scripted(calls=((name, arguments),))


def calls_all(*pairs):
    return Scripted(calls=pairs)


def fails(status, message="It broke", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Scripted(text=message, status=status, headers=headers)


def breaks_off():
    def chunks():
        yield delta({"content": "Well"})
        raise ConnectionAbortedError

    return Scripted(chunks=chunks())


def hangs():
    return Scripted(hang=True)


@dataclass
class Asked:
    """One request, as the server got it."""

    body: dict
    headers: dict
    at: float

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return self.messages[0]["content"]

    @property
    def task(self):
        return next(one["content"] for one in self.messages if one["role"] == "user")

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def text(self):
        return "\n".join(str(one["content"]) for one in self.messages)

    @property
    def step(self):
        """How many replies this agent has had already."""
        return sum(one["role"] == "assistant" for one in self.messages)

    @property
    def tool_names(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def from_supervisor(self):
        return self.system.startswith("You lead")

    @property
    def tokens(self):
        return len(json.dumps([self.messages, self.body.get("tools", "")])) // 4


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.pages = {"/v1/models": {"object": "list", "data": [{"id": "scripted"}]}}
        self.window = None
        """When set, a longer prompt is refused, as llama-server refuses it."""
        self.overflows = 0
        self.open_streams = 0
        self.most_streams = 0
        self.closing = threading.Event()
        self.lock = threading.Lock()
        self.script()

    def script(self, *replies):
        if len(replies) == 1 and callable(replies[0]):
            self.respond = replies[0]
        else:
            queue = list(replies)
            self.respond = lambda _: queue.pop(0) if queue else fails(400, "The script has run out")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not self.closing.is_set():
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0])
        self._send_json(404 if page is None else 200, page or {"error": "Not found"})

    def do_POST(self):
        server = self.server
        content = self.rfile.read(int(self.headers["Content-Length"]))
        arrived = time.monotonic()
        if len(content) < int(self.headers["Content-Length"]):
            return  # The client was killed as it sent this.
        if self.path != "/v1/chat/completions":
            self._send_json(404, {"error": "Not found"})
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = Asked(json.loads(content), headers, arrived)
        with server.lock:
            server.requests.append(asked)
            server.open_streams += 1
            server.most_streams = max(server.most_streams, server.open_streams)
        self._open = True
        try:
            self._answer(asked)
        except OSError:
            pass
        finally:
            self._close()

    def _close(self):
        with self.server.lock:
            self.server.open_streams -= self._open
            self._open = False

    def _answer(self, asked):
        server = self.server
        if server.window and asked.tokens > server.window:
            server.overflows += 1
            error = {"type": "exceed_context_size_error", "n_ctx": server.window}
            error["message"] = "the request exceeds the available context size"
            self._send_json(400, {"error": error})
            return
        reply = server.respond(asked)
        if reply.delay and self._client_leaves(reply.delay):
            return
        if reply.status != 200:
            self._close()
            self._send_json(reply.status, {"error": {"message": reply.text}}, reply.headers)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if reply.hang:
            self._send_chunk(delta({"content": "Well"}))
            self._client_leaves(600)
            return
        for chunk in _chunks(reply, asked) if reply.chunks is None else reply.chunks:
            self._send_chunk(chunk)
        # Counted as closed first: the client may send its next request as soon as it reads this.
        self._close()
        self.wfile.write(b"data: [DONE]\n\n")

    def _client_leaves(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if (
                self.server.closing.is_set()
                or select.select([self.connection], [], [], min(left, 0.05))[0]
            ):
                return True
        return False

    def _send_chunk(self, chunk):
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def _send_json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        for name, header in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, header)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def delta(fields, finish=None):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def _chunks(reply, asked):
    half = len(reply.text) // 2
    for piece in filter(None, (reply.text[:half], reply.text[half:])):
        yield delta({"content": piece})
    for index, (name, arguments) in enumerate(reply.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": name, "arguments": text[:5]}
        call_id = f"call_{len(asked.messages)}_{index}"
        yield delta({"tool_calls": [{"index": index, "id": call_id, "function": function}]})
        yield delta({"tool_calls": [{"index": index, "function": {"arguments": text[5:]}}]})
    yield delta({}, reply.finish or ("tool_calls" if reply.calls else "stop"))
    usage = {
        "prompt_tokens": reply.prompt_tokens or asked.tokens,
        "completion_tokens": 1 + len(reply.text + json.dumps(reply.calls)) // 4,
    }
    yield {"choices": [], "usage": usage}
