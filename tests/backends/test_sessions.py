"""What every back end promises, on the serial, local and MPI ones."""

import importlib
import os
import signal
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

import nbkit as nk
from nbkit.backends.mapping import map_items
from nbkit.backends.protocol import Answered, Joined, Left
from nbkit.backends.sessions import open_session
from tests.support import wait_until


class Tally:
    """Counts its requests, and leaves a file each time it is unpacked or closed."""

    def __init__(self, folder):
        self.folder, self.requests = folder, 0

    def __setstate__(self, state):
        vars(self).update(state)
        (self.folder / f"arrived-{os.getpid()}-{time.time_ns()}").touch()

    def __call__(self, request):
        self.requests += 1
        if request == "raise":
            raise KeyError("no such thing")
        if request == "spin":
            (self.folder / "spinning").touch()
            while True:
                time.sleep(0.01)
        return self.requests

    def close(self):
        (self.folder / f"closed-{os.getpid()}").touch()


def next_of(session, kind):
    return wait_until(lambda: [event for event in session.poll(0.05) if isinstance(event, kind)])[0]


def test_a_service_arrives_once_and_keeps_its_state(backend, tmp_path):
    with closing(open_session(backend, {"tally": Tally(tmp_path)})) as session:
        engine, answers = next_of(session, Joined).engine, []
        for request in ("a", "raise", "b"):
            session.submit(engine, "tally", request)
            answers.append(next_of(session, Answered))
    assert [answer.value for answer in answers] == [1, None, 3]
    assert isinstance(answers[1].error, KeyError)
    assert len(list(tmp_path.glob("arrived-*"))) == (backend != "serial")
    wait_until((tmp_path / f"closed-{engine.pid}").exists)


def test_closing_interrupts_a_request_that_never_ends(backend, tmp_path):
    with closing(open_session(backend, {"tally": Tally(tmp_path)})) as session:
        engine = next_of(session, Joined).engine
        session.submit(engine, "tally", "spin")
        wait_until(lambda: (session.poll(0.05), (tmp_path / "spinning").exists())[1])
    wait_until((tmp_path / f"closed-{engine.pid}").exists)


def test_an_engine_that_was_dead_already_is_not_held_against_the_request(local_cluster, tmp_path):
    with closing(open_session(local_cluster, {"tally": Tally(tmp_path)})) as session:
        engines = [event.engine for event in session.poll(0)]
        session.submit(engines[1], "tally", "a")
        next_of(session, Answered)
        session.submit(engines[0], "tally", "spin")
        wait_until(lambda: session.poll(0.05) or (tmp_path / "spinning").exists())
        # Frozen, it stands for an engine that died with the first and whose death is heard of later.
        os.kill(engines[1].pid, signal.SIGSTOP)
        os.kill(engines[0].pid, signal.SIGKILL)
        first = next_of(session, Left)
        session.submit(engines[1], "tally", "spin")
        os.kill(engines[1].pid, signal.SIGKILL)
        assert [first, next_of(session, Left)] == [Left(engines[0], True), Left(engines[1], False)]


def test_map_keeps_order_and_reports_each_result(backend):
    offset, seen = 10, {}
    assert map_items(lambda x: x + offset, range(7), backend, seen.__setitem__) == list(range(10, 17))
    assert seen == dict(enumerate(range(10, 17)))


def test_map_raises_the_items_own_error(backend):
    with pytest.raises(ZeroDivisionError):
        map_items(lambda x: 1 / x, [1, 0], backend)


def test_an_error_that_cannot_travel_arrives_as_its_text(local_cluster):
    class Picky(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def fail(_):
        raise Picky("this", "that")

    with pytest.raises(RuntimeError, match="Picky: this and that"):
        map_items(fail, [1], local_cluster)


def test_work_that_cannot_travel_is_refused(local_cluster):
    lock = threading.Lock()
    with pytest.raises(nk.NbkitError, match="cannot be sent to engines.*lock"):
        map_items(lambda _: lock.locked(), [1], local_cluster)


def test_engines_have_one_thread_each(any_cluster):
    def pool_sizes(_):
        from threadpoolctl import threadpool_info

        return {pool["num_threads"] for pool in threadpool_info()}

    assert map_items(pool_sizes, range(2), any_cluster) == [{1}, {1}]


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda name, source: Path(f"{name}.py").write_text(source)
    for name in ("my_tools", "my_constants"):
        sys.modules.pop(name, None)


def test_engines_run_the_code_that_is_in_memory_here(local_cluster, module):
    module("my_tools", "FACTOR = 2\ndef scale(x): return x * FACTOR")
    tools = importlib.import_module("my_tools")
    assert map_items(tools.scale, [1, 1, 1, 1], local_cluster) == [2] * 4
    module("my_tools", "FACTOR = 300\ndef scale(x): return x * FACTOR")
    assert map_items(tools.scale, [1, 1, 1, 1], local_cluster) == [2] * 4
    importlib.reload(tools)
    assert map_items(tools.scale, [1, 1, 1, 1], local_cluster) == [300] * 4


def test_a_module_imported_on_an_engine_is_read_afresh(local_cluster, module):
    def read(_):
        import my_constants

        return my_constants.VALUE

    for value in (1, 200):
        module("my_constants", f"VALUE = {value}")
        assert map_items(read, range(4), local_cluster) == [value] * 4


def test_a_users_class_comes_home_as_itself_and_unchanged(local_cluster, module):
    module("my_tools", "UNIT = 'm'\nclass Length:\n    def unit(self): return UNIT")
    tools = importlib.import_module("my_tools")
    length_class = tools.Length
    [length] = map_items(lambda _: length_class(), [0], local_cluster)
    tools.UNIT = "km"
    assert type(length) is tools.Length
    assert length.unit() == "km"
