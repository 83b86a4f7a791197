"""Web servers, a proxy and Google Cloud Storage as they misbehave, all on loopback."""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import dask
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.data.lazy import pieces
from nbkit.data.reading.sources import web

FRAME = pd.DataFrame({"n": range(3000), "x": ["a", "b", "c"] * 1000})
CSV = FRAME.to_csv(index=False).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        self.server.answer(self, len(self.server.requests))

    def send(self, body=b"", status=200, cut=None, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[:cut])

    def send_range(self, body, cut=None):
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")):
            return self.send(body, cut=cut, ETag='"1"')
        start, stop = int(wanted[1]), min(int(wanted[2] or len(body)) + 1, len(body))
        if start >= len(body):
            return self.send(status=416)
        self.send(body[start:stop], 206, cut, Content_Range=f"bytes {start}-{stop - 1}/{len(body)}")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Set its `answer` to a function of the request and its number. Only GET is served, as by signed links."""
    monkeypatch.setattr(web, "_PAUSES", [0] * 4)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def lazily(url, **options):
    lazy = nk.load(url, lazy=True, partition_size=8000, **options)
    assert_frame_equal(lazy.compute().reset_index(drop=True), FRAME)
    return lazy.npartitions


def test_a_link_that_works_once(server):
    server.answer = lambda request, number: request.send(CSV) if number == 1 else request.send(status=410)
    assert_frame_equal(nk.load(f"{server.url}/a.csv"), FRAME)


def test_a_signed_link_is_sent_as_it_is_spelt(server):
    signed = "/a%2Bb/%7Ec.csv?credential=key%2F2024%2fs3&signature=x%3D"

    def answer(request, number):
        if request.path == "/new%20rows.csv":
            return request.send(status=302, Location=signed)
        if request.path == "/latest":
            return request.send(status=302, Location="/new rows.csv")
        request.send_range(CSV) if request.path == signed else request.send(status=403)

    server.answer = answer
    for path in (signed, "/new rows.csv", "/latest"):
        assert_frame_equal(nk.load(server.url + path), FRAME)
    assert lazily(server.url + signed) > 1


def test_passing_failures_are_tried_again(server):
    def answer(request, number):
        if number % 4 == 0:
            return request.send_range(CSV)
        [None, lambda: request.send(status=503), lambda: request.send(status=429), lambda: None][number % 4]()

    server.answer = answer
    assert_frame_equal(nk.load(f"{server.url}/a.csv"), FRAME)
    with dask.config.set(scheduler="sync"):
        assert lazily(f"{server.url}/a.csv") > 1


@pytest.mark.parametrize(("status", "tries"), [(503, 5), (403, 1)])
def test_a_lasting_failure_is_named(server, status, tries):
    server.answer = lambda request, number: request.send(status=status)
    with pytest.raises(nk.NbkitError, match=f"answered {status}"):
        nk.load(f"{server.url}/a.csv")
    assert len(server.requests) == tries


def test_a_download_that_breaks_off_goes_on(server):
    server.answer = lambda request, number: request.send_range(CSV, cut=9000 if number == 1 else None)
    assert_frame_equal(nk.load(f"{server.url}/a.csv"), FRAME)
    server.requests.clear()
    server.answer = lambda request, number: request.send(CSV, cut=9000 if number == 1 else None)
    assert_frame_equal(nk.load(f"{server.url}/a.csv"), FRAME)


def test_two_versions_of_a_file_are_never_joined(server):
    has_read = threading.Event()

    def answer(request, number):
        request.send(CSV if number == 1 else CSV.upper(), cut=100 if number == 1 else None)
        has_read.wait(30)

    server.answer = answer
    with web.WebFile(f"{server.url}/a.csv", {}, ranged=False) as file:
        assert file.read(100) == CSV[:100]
        has_read.set()
        with pytest.raises(OSError, match="has changed"):
            file.read()


def test_only_silence_ends_a_download(server):
    server.answer = lambda request, number: request.send(CSV)
    with web.WebFile(f"{server.url}/a.csv", {}, ranged=False) as file:
        file.read(1)
        timeout = file._stream.session.timeout
    assert timeout.total is None and timeout.sock_read


def test_a_proxy_is_used(server, monkeypatch):
    server.answer = lambda request, number: request.send(CSV)
    for name in ("no_proxy", "NO_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", server.url)
    nk.load(f"{server.url}/a.csv")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    nk.load(f"{server.url}/a.csv")
    # A proxy is sent the whole URL.
    assert [path for path, _ in server.requests] == [f"{server.url}/a.csv", "/a.csv"]


def test_a_compressed_answer_and_a_server_without_ranges(server, monkeypatch):
    server.answer = lambda request, number: request.send(gzip.compress(CSV), Content_Encoding="gzip")
    assert_frame_equal(nk.load(f"{server.url}/a.csv"), FRAME)
    monkeypatch.setattr(pieces, "HEAD_BYTES", 1000)
    assert lazily(f"{server.url}/a.csv") > 1


@pytest.mark.parametrize("unpacks", [False, True])
def test_google_cloud_storage(server, monkeypatch, unpacks):
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    objects = {
        "plain.csv": CSV,
        "encoded.csv": gzip.compress(CSV),
        "parts/k=1/a.csv": CSV,
        "parts/k=2/a.csv": CSV,
    }

    def described(name):
        encoding = {"contentEncoding": "gzip"} if name == "encoded.csv" else {}
        return {
            "kind": "storage#object",
            "name": name,
            "bucket": "b",
            "size": str(len(objects[name])),
            **encoding,
        }

    def answer(request, number):
        url = urlsplit(request.path)
        name, query = unquote(url.path.partition("/o/")[2]), parse_qs(url.query)
        if not name:
            items = [described(key) for key in objects if key.startswith(query.get("prefix", [""])[0])]
            request.send(json.dumps({"kind": "storage#objects", "items": items}).encode())
        elif name not in objects:
            request.send(status=404)
        elif query.get("alt") != ["media"]:
            request.send(json.dumps(described(name)).encode())
        elif name == "encoded.csv":  # Ranges are ignored for such an object.
            request.send(CSV) if unpacks else request.send(objects[name], Content_Encoding="gzip")
        else:
            request.send_range(objects[name])

    server.answer = answer
    options = {"token": "anon", "endpoint_url": server.url}
    for name in ("plain.csv", "encoded.csv"):
        assert_frame_equal(nk.load(f"gs://b/{name}", storage_options=options), FRAME)
        assert (lazily(f"gs://b/{name}", storage_options=options) > 1) == (name == "plain.csv")
    for url in ("gs://b/parts", "gs://b/parts/**/*.csv"):
        assert nk.load(url, storage_options=options)["k"].tolist() == [1] * 3000 + [2] * 3000
    with pytest.raises(FileNotFoundError):
        nk.load("gs://b/other.csv", storage_options=options)
