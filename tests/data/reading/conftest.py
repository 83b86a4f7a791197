import warnings
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

import nbkit as nk


@pytest.fixture(autouse=True)
def _same_examples_in_every_run(monkeypatch):
    """Hypothesis mixes in constants from whichever project modules are imported, even when derandomized."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    providers.CONSTANTS_CACHE.cache.clear()


@pytest.fixture
def load():
    """Load text or bytes from a file. A warning that the test does not expect fails it."""

    def load(content, name="table.csv", **options):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return nk.load(name, **options)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield load
