import warnings
from pathlib import Path

import pytest

import nbkit as nk


@pytest.fixture
def load():
    """Load text or bytes from a file. A warning that the test does not expect fails it."""

    def load(content, name="table.csv", **options):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return nk.load(name, **options)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield load
