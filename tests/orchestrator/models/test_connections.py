import shutil
import ssl
import subprocess

import pytest

from tests.support.gates import gate_with
from tests.support.imitations.base import event
from tests.support.model_server import ModelServer, delta


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_requests_over_tls_share_one_connection(tmp_path, monkeypatch):
    make = "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run(
        ["openssl", *make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    tls, server, clients = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ModelServer(), []
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)

    class KeepsAlive(server.RequestHandlerClass):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            clients.append(self.client_address)
            stream = f"{event(delta({'content': 'Hello.'}, 'stop'))}data: [DONE]\n\n"
            head = (
                "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked"
            )
            self.wfile.write(f"{head}\r\n\r\n{len(stream):x}\r\n{stream}\r\n0\r\n\r\n".encode())
            self.close_connection = False

    server.RequestHandlerClass = KeepsAlive
    with server, gate_with(base_url=server.url.replace("http", "https"), model="scripted") as bench:
        assert [bench.ask().message.text for _ in range(3)] == ["Hello."] * 3

    assert len(clients) == 3 and len(set(clients)) == 1
