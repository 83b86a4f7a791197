"""A step that rests on something uncheckable runs again and says why, unless `max_age` allows its reuse."""

import http.server
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow.parquet
import pytest

import nbkit as nk
from nbkit.pipelines.clock import uses_the_clock

IMPORTS = """
import asyncio, ctypes, datetime, http.client, logging, logging.handlers, socket, sqlite3, subprocess, sys, time
import urllib.request, aiohttp, fsspec, requests
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from time import time as seconds
log = logging.getLogger("steps")

async def get(url):
    async with aiohttp.ClientSession() as session, session.get(url) as answer:
        return await answer.text()

def raw(port):
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        return server.makefile().read().split()[-1]
"""


@pytest.fixture
def counter():
    """The port of a server that keeps connections open, and answers each request with the next number."""

    class Counting(http.server.BaseHTTPRequestHandler):
        protocol_version, count = "HTTP/1.1", 0

        def do_GET(self):
            Counting.count += 1
            self.send_response(200)
            self.send_header("Content-Length", "4")
            self.end_headers()
            self.wfile.write(b"%04d" % Counting.count)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Counting) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.server_port
        server.shutdown()


def reason(step):
    return " ".join(step.last_run.steps.loc[0, ["status", "reason"]])


def reader(notebook, port, body, options=""):
    kernel = notebook(
        IMPORTS, f"PORT = {port}; URL = f'http://127.0.0.1:{{PORT}}/n'; SESSION = requests.Session()"
    )
    kernel.run(f"@nk.step(cache=True, {options})\ndef read(url=URL):\n    return int({body})")
    return kernel, kernel("read")


@pytest.mark.parametrize(
    "body",
    [
        "requests.get(url).text",
        "SESSION.get(URL).text",
        "ThreadPoolExecutor().submit(requests.get, URL).result().text",
        "urllib.request.urlopen(URL, b'').read()",
        "asyncio.run(get(URL))",
        "raw(PORT)",
    ],
)
def test_a_connection_that_nbkit_did_not_make(notebook, counter, body):
    kernel, read = reader(notebook, counter, body)
    kernel("SESSION.get(URL)")  # From here on, the session needs no new connection.
    assert [read(), read()] == [2, 3]
    assert reason(read).startswith("ran not cached: it connects to 127.0.0.1")
    assert "max_age=" in reason(read)


def test_a_connection_through_fsspec(notebook, counter):
    _, read = reader(notebook, counter, "fsspec.filesystem('http', skip_instance_cache=True).cat(URL)")
    assert [read(None), read(None)] == [1, 2]


def test_max_age_allows_a_reuse_and_says_what_was_not_checked(notebook, counter, monkeypatch):
    _, read = reader(notebook, counter, "requests.get(url).text", "max_age=100")
    now = time.time()
    assert read() == 1
    monkeypatch.setattr(time, "time", lambda: now + 3000)
    assert read() == 2
    assert reason(read).startswith("ran its result is 50 min old, past max_age, and it connects to 127.0.0.1")
    monkeypatch.setattr(time, "time", lambda: now + 3090)
    assert read() == 2
    assert reason(read).startswith(
        "reused its result is 90 s old, within max_age, though it connects to 127.0"
    )
    assert nk.step(read.__wrapped__, cache=True)() == 3, "the entry is not for a step without max_age"


def test_max_age_excuses_no_change_that_can_be_seen(notebook, counter):
    _, read = reader(notebook, counter, "requests.get(url).text + open('n').read()", "max_age=1000")
    for digit in (1, 2):
        Path("n").write_text(str(digit))
        assert read() == read() == 11 * digit


def test_max_age_does_not_expire_what_can_be_checked():
    double = nk.step(lambda n: 2 * n, cache=True, max_age=0)
    assert (double(1), double(1), reason(double)) == (2, 2, "reused nothing changed")


def test_a_step_around_one_with_max_age_is_no_fresher_than_it(notebook, counter):
    kernel, _ = reader(notebook, counter, "requests.get(url).text", "max_age=1000")
    kernel.run("outer = nk.step(lambda: read(), cache=True)")
    assert kernel("outer(), outer()") == (1, 1)
    assert kernel("outer").last_run.steps["status"].tolist() == ["ran", "reused"]


def test_items_on_engines(notebook, counter, local_cluster):
    kernel = notebook(
        f"import requests; get = lambda n: int(requests.get('http://127.0.0.1:{counter}').text)"
    )
    always, seldom = (nk.step(kernel("get"), cache=True, max_age=age) for age in (None, 1000))
    assert [step.map([0], local_cluster) for step in (always, always, seldom, seldom)] == [[1], [2], [3], [3]]


@pytest.mark.parametrize(
    "options", [{"max_age": age, "cache": True} for age in (-1, "1h", True, float("nan"))]
)
def test_a_wrong_max_age(options):
    for given in (options, {"max_age": 5}):
        with pytest.raises(nk.NbkitError, match="max_age needs cache=True and a number of seconds"):
            nk.step(**given)


def test_a_url_that_nbkit_loads_inside_another_step_is_checked(notebook, served):
    folder, address = served
    (folder / "a.csv").write_text("a\n1\n")
    kernel = notebook(
        f"inner = nk.step(lambda: nk.load('{address}/a.csv'), cache=True)",
        "outer = nk.step(lambda n: len(inner()) + n, cache=True)",
    )
    kernel("outer(1), outer(2)")
    assert kernel.why("outer(1)") == kernel.why("outer(2)") == {}


def test_a_driver_that_connects_in_compiled_code(notebook, counter, monkeypatch, tmp_path):
    """Such a driver raises no audit event. It is known by what the DB-API asks of it, or by its use."""
    driver = type(sys)("driver")
    driver.paramstyle, driver.fetch, driver.__file__ = (
        "format",
        len,
        str(tmp_path / "site-packages/driver.py"),
    )
    monkeypatch.setitem(sys.modules, "driver", driver)
    kernel = notebook("import driver", "read = nk.step(lambda: driver.fetch('query'), cache=True)")
    assert "it connects to a database" in kernel.why("read(), read()")["<lambda>"]
    del driver.paramstyle
    kernel("read(), read()")
    assert reason(kernel("read")) == "reused no change seen; reads by driver may go unseen"


def test_a_program_that_the_step_runs(notebook):
    _, read = reader(notebook, 0, "subprocess.call([sys.executable, '-S', '-c', ''])")
    assert read(None) == read(None) == 0
    assert reason(read).startswith("ran not cached: it runs another program")


def test_a_log_that_goes_to_a_server_does_not_count(notebook, counter):
    kernel = notebook(IMPORTS, f"handler = logging.handlers.HTTPHandler('127.0.0.1:{counter}', '/')")
    kernel.run("log.addHandler(handler)\nnoisy = nk.step(lambda: log.error('x'), cache=True)")
    try:
        kernel("noisy(), noisy()")
    finally:
        kernel("log.removeHandler(handler)")
    assert reason(kernel("noisy")) == "reused nothing changed"


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        ("return date.today()", True),
        ("return datetime.datetime.now(datetime.UTC).year", True),
        ("return t[t.day < pd.Timestamp('today')]", True),
        ("return np.datetime64('now')", True),
        ("return time.strftime('%Y')", True),
        ("return t[t.at > seconds() - 86400]", True),
        ("now = pd.Timestamp.now(); return np.log((now - t.born).dt.days)", True),
        ("now = time.time(); t['age'] = now - t['born']", True),
        ("now = date.today(); first = now.replace(day=1); return (now - first).days", True),
        ("a, b = 1, date.today(); return a, b", True),
        ("b, a = date.today(), 1; return b", True),
        ("now = date.today(); return [now - day for day in t]", True),
        ("t.append(time.time())", True),
        ("from time import time as clock; return clock()", True),
        ("import time; return time.time()", True),
        ("return 1 if date.today().weekday() else 2", True),
        ("return t.execute(\"SELECT * FROM t WHERE day < date('now')\")", True),
        ("return t[t.due < 'today']", True),
        ("return t.query(\"due >= 'now'\")", True),
        ("return t.due.between('2020', 'today')", True),
        ("print('As of', date.today(), file=t)", True),
        ("print('As of', date.today(), file=sys.stderr); return t", False),
        ("return t[t['today'] > 3]", False),
        ("print(f'{datetime.datetime.now():%H:%M} begins'); return t", False),
        ("stamp = time.strftime('%H'); log.info('at %s', stamp); return t", False),
        ("start = time.time(); n = len(t); nk.log(seconds=time.time() - start); return n", False),
        ("a = datetime.datetime.now(); b = datetime.datetime.now(); return t, (b - a).seconds", False),
        ("start = seconds(); return t, seconds() - start", False),
        ("start = time.perf_counter(); time.sleep(1); return time.perf_counter() - start", False),
        ("today = t['today']; return t.time, today, datetime.time(9), pd.Timestamp('2020')", False),
    ],
)
def test_which_uses_of_the_clock_count(notebook, body, counts):
    assert uses_the_clock(notebook(IMPORTS, f"def f(t): {body}")("f")) == counts


@pytest.mark.parametrize(
    "cell",
    [
        "def f(day='today'): return str(pd.Timestamp(day))",
        "AS_OF = 'now'\ndef f(): return str(pd.to_datetime(AS_OF))",
        "clock = datetime.datetime.now\ndef f(): return clock()",
        "QUERY = \"SELECT date('now')\"\ndef f(): return ask(QUERY)",
        "def f(query='SELECT CURRENT_TIME'): return ask(query)",
        "def f(): return ask(\"SELECT strftime('%Y', 'now')\")",
        "def f(): return ask('SELECT date()')",
        "def f(clock=datetime.datetime.now): return clock()",
        "import functools\nutc = functools.partial(datetime.datetime.now, datetime.UTC)\ndef f(): return utc()",
        "from dataclasses import *\n@dataclass\nclass Run:\n day: date = field(default_factory=date.today)\n"
        "def f(): return Run().day",
        "with open('q.sql', 'w') as file: file.write('SELECT CURRENT_DATE')\n"
        "def f():\n with open('q.sql') as file: return ask(file.read())",
    ],
)
def test_the_clock_under_another_name(notebook, cell):
    kernel = notebook(
        IMPORTS, "ask = lambda query: sqlite3.connect(':memory:').execute(query).fetchall()", cell
    )
    assert "asks for today's date" in kernel.why("[nk.step(f, cache=True)() for _ in range(2)]")["f"]


@pytest.mark.parametrize("clock", ["seconds", "time.time", "datetime.datetime.now"])
def test_a_step_that_times_itself_is_reused(notebook, clock):
    kernel = notebook(IMPORTS, f"def g(): start = {clock}(); print({clock}() - start)")
    assert kernel.why("[nk.step(g, cache=True)() for _ in range(2)]") == {}


def test_a_database_that_a_query_attaches(notebook):
    kernel = notebook(IMPORTS, "other = sqlite3.connect('other.db', isolation_level=None)")
    kernel.run(
        "@nk.step(cache=True)\ndef count():\n"
        "    main = sqlite3.connect(':memory:')\n"
        "    main.execute(\"ATTACH DATABASE 'other.db' AS o\")\n"
        "    return main.execute('SELECT count(*) FROM o.t').fetchone()[0]"
    )
    kernel("other.execute('CREATE TABLE t (x)')")
    for rows in (1, 2):
        kernel("other.execute('INSERT INTO t VALUES (0)')")
        assert kernel("count()") == rows
    assert "it attaches a database" in reason(kernel("count"))
    kernel("other.close()")


def test_a_column_that_is_named_today_is_no_clock(notebook):
    kernel = notebook("def g(t): day = t['today']; return pd.Timestamp(day)", "f = nk.step(g, cache=True)")
    assert kernel.why("f({'today': '2020'}), f({'today': '2020'})") == {}


@pytest.mark.parametrize("read", ["nk.step(get)", "nk.step(get, cache=True)", "get"])
def test_steps_and_versions_on_a_thread_of_the_step(notebook, read):
    kernel = notebook(IMPORTS, "get = lambda name: len(nk.Workspace().datasets.get(name))", f"read = {read}")
    kernel.run("total = nk.step(lambda: sum(ThreadPoolExecutor().map(read, 'd')), cache=True)")
    for rows in (1, 2):
        nk.Workspace().datasets.add("d", nk.example("iris")[:rows])
        assert kernel("total()") == rows
    assert "on another thread" in reason(kernel("total"))


def test_steps_on_threads_side_by_side_are_cached(notebook):
    kernel = notebook(IMPORTS, "slow = nk.step(lambda n: time.sleep(0.1 * n), cache=True)")
    kernel("[list(ThreadPoolExecutor(2).map(slow, (3, 0, 1))) for _ in range(2)]")
    assert nk.Workspace().runs.list()["reused"].sum() == 3


def test_a_remote_file_that_pandas_reads_beside_one_that_nbkit_loads(notebook):
    kernel = notebook(IMPORTS, "files = fsspec.filesystem('memory'); OTHER = 'memory://beside/b.csv'")
    kernel.run("one = nk.step(lambda n='a': len(nk.load(f'memory://beside/{n}.csv')), cache=True)")
    kernel.run("both = nk.step(lambda: one() + len(pd.read_csv(OTHER)), cache=True)")
    kernel("files.pipe('/beside/a.csv', b'a,b\\n1,2\\n')")
    for rows in (1, 2):
        kernel(f"files.pipe(OTHER, b'a' + b'\\n1' * {rows})")
        assert kernel("both()") == 1 + rows
    assert kernel.why("one()") == {}
    kernel("files.rm('/beside', recursive=True)")


def test_a_helper_that_asks_for_the_date(notebook):
    kernel = notebook(IMPORTS, "def age(year): return date.today().year - year", "f = lambda: age(2000)")
    why = kernel.why("[nk.step(f, cache=True)() for _ in range(2)]")
    assert why["<lambda>"].startswith("not cached: age asks for today's date")


def test_libraries_are_left_as_they_were():
    readers = (pyarrow.parquet.ParquetDataset, pyarrow.parquet.ParquetFile)
    before = [vars(reader)["__init__"] for reader in readers]
    inner = nk.step(lambda: 1, cache=True)
    with pytest.raises(ZeroDivisionError):
        nk.step(lambda: inner() / 0, cache=True)()
    assert [vars(reader)["__init__"] for reader in readers] == before
    assert nk.step(lambda: [vars(reader)["__init__"] for reader in readers])() == before


def test_only_the_first_cached_step_installs_a_hook():
    script = """
import sys, nbkit as nk
step, hooks = nk.step, []
sys.addaudithook(lambda event, _: event == "sys.addaudithook" and hooks.append(1))
for cache in (False, True, True):
    step(abs, cache=cache).rerun(1)
    print(len(hooks))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "1", "1"]
