"""Fixtures for the tests, the docstring examples and the tutorials."""

import os
import signal
import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

matplotlib.use("agg")
os.environ.pop("MPLBACKEND", None)  # The tutorials' kernels must draw inline.
# Tests run side by side, and OpenMP threads that spin for a busy core make a fit forty times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Tests interrupt themselves, and a shell's background job starts with that signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Containers often run tests as root, which Open MPI refuses unless told twice.
os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")
# Even when derandomized, Hypothesis mixes in constants from whichever project modules happen to be imported.
providers._get_local_constants = providers.Constants

_DATA = Path(os.environ["NBKIT_TEST_DATA"]).absolute() if os.environ.get("NBKIT_TEST_DATA") else None


@pytest.fixture(autouse=True)
def _empty_working_folder(tmp_path, monkeypatch):
    """Run each test in its own folder, with its own workspace."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NBKIT_HOME", raising=False)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def tables():
    """The folder of real public tables."""
    if _DATA is None:
        pytest.skip("needs the public tables: set NBKIT_TEST_DATA (see docs/contributing.md)")
    return _DATA


@pytest.fixture(scope="session")
def adult(tables):
    import nbkit as nk

    return nk.load(tables / "adult.data", names=tables / "adult.columns")


def pytest_sessionfinish(session):
    """CI has everything that the tests need, so a skip there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NBKIT_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
