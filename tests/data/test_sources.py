"""Paths, globs, open files, and URLs served on loopback."""

import datetime
import gzip
import importlib
import io
import ipaddress
import re
import socket
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.data.reading.sources import web
from nbkit.data.reading.sources.locations import resolve_sources


def write(*names):
    for number, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"n,x\n{number},a\n")


def numbers(source, **options):
    return nk.load(source, **options)["n"].tolist()


def test_globs_are_read_in_natural_order():
    write("d[1]/part2.csv", "d[1]/part10.csv", "d[1]/part11.csv")
    assert numbers("d[1]/part*.csv") == numbers("**/*.csv") == [0, 1, 2]
    assert numbers([Path("d[1]/part11.csv"), "d[1]/part?.csv"]) == [2, 0]


def test_a_name_with_brackets_is_that_file():
    write("data1.csv", "data[1].csv", "data2.csv")
    assert numbers("data[1].csv") == [1]
    assert numbers("data[12].csv") == [0, 2]
    with pytest.raises(FileNotFoundError):
        nk.load("data[2].csv")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sales.cvs", "Did you mean 'sales.csv'"),
        ("*.tsv", "No file matches"),
        ("empty", "folder with no files"),
        ([], "empty"),
        (3, "type int"),
        ("a,b\n1,2", "StringIO"),
        ("C:\\Data\new\table.csv", "Put r before the quotes"),
        ("nope://a.csv", "nope"),
    ],
)
def test_bad_sources(source, message):
    write("sales.csv", "empty/_SUCCESS")
    with pytest.raises(nk.NbkitError, match=message):
        nk.load(source)


def test_open_files():
    Path("a.csv").write_bytes("skip me,please\nn,x\n7,Köln\n".encode("cp1252"))
    with Path("a.csv").open(encoding="cp1252") as text:
        text.readline()
        assert nk.load(text).iloc[0].tolist() == [7, "Köln"]
        assert not text.closed
    assert numbers(io.BytesIO(gzip.compress(b"n\n1\n"))) == [1]
    with pytest.raises(nk.NbkitError, match="closed"):
        nk.load(text)


def test_a_missing_cloud_package_is_named(monkeypatch, site):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    # fsspec remembers the class from any earlier use.
    monkeypatch.delitem(importlib.import_module("fsspec.registry")._registry, "gs", raising=False)
    with pytest.raises(ImportError, match="pip install gcsfs"):
        nk.load("gs://bucket/a.csv", storage_options={"token": "anon", "endpoint_url": site})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, content = self.path.partition("?")[0], gzip.compress(b"n,x\n5,a\n")
        allowed = path != "/private.csv" or self.headers["X-Key"] == "open"
        self.send_response(404 if path == "/gone.csv" else 200 if allowed else 403)
        self.send_header("Content-Length", str(len(content) + (path == "/cut.csv")))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def site():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_http(site):
    assert numbers([f"{site}/a[1].csv.gz?version=*", f"{site}/b.csv"]) == [5, 5]
    assert numbers(f"{site}/private.csv", storage_options={"headers": {"X-Key": "open"}}) == [5]


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("gone", FileNotFoundError, "No file"),
        ("private", OSError, "403.*storage_options="),
        ("cut", OSError, "read"),
    ],
)
def test_http_errors_show_no_credentials(site, name, kind, message, monkeypatch):
    monkeypatch.setattr(web, "_PAUSES", [0])
    url = f"{site}/{name}.csv?token=secret".replace("://", "://ann:secret@")
    with pytest.raises(kind, match=message) as caught:
        nk.load(url)
    assert isinstance(caught.value, nk.NbkitError)
    assert "secret" not in str(caught.value) + repr(resolve_sources(url))


def test_a_server_that_is_down():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(nk.NbkitError, match="Could not read"):
            nk.load(f"http://127.0.0.1:{silent.getsockname()[1]}/a.csv")


LONG = pd.DataFrame({"n": range(1500), "x": ["a", "b, c", "d"] * 500})
FILES = {"long.csv": LONG.to_csv(index=False).encode(), "long.parquet": LONG.to_parquet(row_group_size=500)}


def read_lazily(url, options):
    lazy = nk.load(url, storage_options=options, lazy=True, partition_size=5000)
    assert_frame_equal(lazy.compute().reset_index(drop=True), LONG)
    return lazy


class RangeHandler(Handler):
    def do_GET(self):
        _, folder, name = self.path.split("/")
        content = FILES[name]
        wanted = folder == "ranges" and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {wanted[1]}-{wanted[2]}/{len(content)}")
            content = content[int(wanted[1]) : int(wanted[2]) + 1]
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET


def write_certificate(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=loopback")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    Path(path).write_bytes(
        builder.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


def test_https():
    write_certificate("site.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.pem")
    trusting = {"ssl": ssl.create_default_context(cafile="site.pem")}
    with ThreadingHTTPServer(("127.0.0.1", 0), RangeHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site = f"https://127.0.0.1:{server.server_port}"
        try:
            for name in FILES:
                assert_frame_equal(nk.load(f"{site}/ranges/{name}", storage_options=trusting), LONG)
                assert read_lazily(f"{site}/ranges/{name}", trusting).npartitions > 1
            assert read_lazily(f"{site}/whole/long.csv", trusting).npartitions == 1
            with pytest.raises(nk.NbkitError, match="certificate verify failed.*SSL_CERT_FILE"):
                nk.load(f"{site}/ranges/long.csv")
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def bucket():
    """A function that stores a file in the bucket ``tables``, and the options that reach it."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
        client = boto3.client("s3", endpoint_url=endpoint, **keys)
        client.create_bucket(Bucket="tables")
        options = {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}
        options["client_kwargs"] = {"region_name": "us-east-1"}
        yield lambda key, body: client.put_object(Bucket="tables", Key=key, Body=body), options
    finally:
        server.stop()


def test_s3(bucket):
    put, options = bucket
    for number, key in enumerate(["part1.csv", "part[1].csv"]):
        put(key, f"n,x\n{number},a\n")
        assert numbers("s3://tables/part*.csv", storage_options=options) == list(range(number + 1))
    assert numbers("s3://tables/part[1].csv", storage_options=options) == [1]
    with pytest.raises(FileNotFoundError, match=r"s3://tables/other\.csv"):
        nk.load("s3://tables/other.csv", storage_options=options)


def test_lazy_tables_are_read_from_s3_and_written_to_it(bucket):
    put, options = bucket
    for name, content in FILES.items():
        put(name, content)
        lazy = read_lazily(f"s3://tables/{name}", options)
        assert lazy.npartitions > 1
    nk.clean(lazy, to="s3://tables/clean", storage_options=options)
    read_lazily("s3://tables/clean/*.parquet", options)
    read_lazily("s3://tables/clean", options)
    put("sales/_SUCCESS", "")
    for year in (2023, 2024):
        put(f"sales/year={year}/part-0.csv", "n,x\n1,a\n")
    for url in ("s3://tables/sales", "s3://tables/sales/", "s3://tables/sales/*/*.csv"):
        assert nk.load(url, storage_options=options)["year"].tolist() == [2023, 2024]


def test_a_folder_of_parts():
    names = ["zip=01067/part-10.csv", "zip=01067/part-2.csv", "zip=__HIVE_DEFAULT_PARTITION__/part-0.csv"]
    Path("run=1/day=2024-01-31").mkdir(parents=True)
    write(*(f"run=1/day=2024-01-31/{name}" for name in names))
    for name in ("_SUCCESS", ".part-2.csv.crc", "README.md", "day=2024-01-31/zip=01067/_committed_7"):
        Path("run=1", name).write_text("not a table")
    expected = pd.DataFrame({"n": [1, 0, 2], "x": "a", "day": pd.Timestamp("2024-01-31")})
    expected["zip"] = ["01067", "01067", None]
    for source in ("run=1", "run=1/**/*"):
        assert_frame_equal(nk.load(source), expected)
        assert_frame_equal(nk.load(source, lazy=True).compute().reset_index(drop=True), expected)
    assert list(nk.load("run=1", lazy=True, drop="zip").compute()) == ["n", "x", "day"]
    assert list(nk.load(sorted(Path("run=1").glob("**/part*")))) == ["n", "x", "zip"]
    assert list(nk.load(f"run=1/day=2024-01-31/{names[0]}")) == ["n", "x"]
    write("run=1/_delta_log/0.json")
    with pytest.raises(nk.NbkitError, match="Delta Lake.*deleted rows"):
        nk.load("run=1")


@pytest.mark.parametrize("lazy", [False, True])
def test_partitions_that_pandas_wrote(lazy):
    frame = pd.DataFrame({"n": range(4), "shop": ["7", "7", "New York", "a/b"]})
    frame.to_parquet("sales", partition_cols=["shop"])
    table = nk.load("sales", lazy=lazy)
    assert (table.compute() if lazy else table).to_dict("list") == frame.to_dict("list")
