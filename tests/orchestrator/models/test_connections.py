import shutil
import ssl
import subprocess

import pytest

from tests.support.gates import gate_to
from tests.support.imitations.local import Ollama, Vllm
from tests.support.imitations.makers import Anthropic, OpenAi


def keep_alive_over_tls(imitation, folder):
    """Return the list of the clients whose questions it answers."""
    make = "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run(
        ["openssl", *make.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True
    )
    tls, server, clients = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), imitation._server, []
    tls.load_cert_chain(folder / "cert", folder / "key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    imitation.url = imitation.url.replace("http:", "https:")

    class KeepsAlive(server.RequestHandlerClass):
        def _send(self, status, headers, pieces):
            if self.path == imitation.chat_path:
                clients.append(self.client_address)
            head = f"HTTP/1.1 {status} OK\r\nContent-Type: {headers['content-type']}\r\n"
            body = "".join(pieces)
            chunks = f"{len(body):x}\r\n{body}\r\n0\r\n\r\n"
            self.wfile.write(f"{head}Transfer-Encoding: chunked\r\n\r\n{chunks}".encode())
            self.close_connection = False

    server.RequestHandlerClass, server.daemon_threads = KeepsAlive, True
    return clients


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("kind", [Vllm, Ollama, OpenAi, Anthropic])
def test_requests_over_tls_share_one_connection(kind, tmp_path, monkeypatch):
    server = kind()
    clients = keep_alive_over_tls(server, tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    # A busy machine must not pass for a server that is slow to finish.
    monkeypatch.setattr("orchestrator.models.apis.transport._LAST_BYTES_SECONDS", 5)

    with server, gate_to(server, tool_mode="native") as bench:
        assert [bench.ask().message.text for _ in range(3)] == ["Hello."] * 3

    assert (len(clients), len(set(clients))) == (3, 1)


def test_openai_gets_the_chosen_key_and_never_an_admin_key(monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "admin-key")
    with OpenAi() as server, gate_to(server, api_key="chosen-key") as bench:
        bench.ask()
    assert server.keys == {"chosen-key"}
