"""Fixtures that keep a test away from the internet and from datasets that the machine has."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import requests

from minicl.data import catalog
from minicl.data.readers.sources import SOURCES


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """Returns the addresses that may be fetched from, which are none until a server adds one."""
    allowed, send = [], requests.Session.send

    def checked_send(session, request, **options):
        if not request.url.startswith(tuple(allowed)):
            pytest.fail(f"a test asked for {request.url}")
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", checked_send)
    absent = tmp_path_factory.getbasetemp() / "absent"
    monkeypatch.setattr(catalog, "SYSTEM_DATASETS", absent)
    monkeypatch.setenv("MINICL_DATA", str(absent))
    monkeypatch.delenv("MINICL_MIRROR", raising=False)
    return allowed


@pytest.fixture
def server(isolated, monkeypatch):
    """Stands in for the publishers, on loopback. Set `fault` to spoil its replies."""
    state = SimpleNamespace(files={}, asked=[], fault=None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            body = state.files[self.path.rpartition("/")[2]]
            if state.fault in ("html", "404"):
                body = b"<html>Please sign in</html>"
            self.send_response(404 if state.fault == "404" else 200)
            if state.fault != "truncated, of no stated length":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:50] if "truncated" in str(state.fault) else body)

        def log_message(self, *args):
            pass

    def publish(name, files):
        state.files |= files
        sums = {file: hashlib.sha256(files[file]).hexdigest() for file in SOURCES[name].files}
        source = replace(SOURCES[name], url=f"{state.url}/publisher/", files=sums)
        monkeypatch.setitem(SOURCES, name, source)

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        state.url, state.publish = f"http://127.0.0.1:{http.server_port}", publish
        isolated.append(f"{state.url}/")
        threading.Thread(target=http.serve_forever, args=[0.005], daemon=True).start()
        yield state
        http.shutdown()
