"""Models saved under the oldest libraries open under the newest, and the other way round."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.compat import exchange

ROOT = Path(__file__).parents[2]
MODELS = [*(f"{name}-{kind}" for name, kind in exchange.NAMED), *exchange.OTHERS]


@pytest.fixture(scope="module")
def exchanged(tmp_path_factory):
    """For each way: what the models answered where they were saved, and where they were opened."""
    if not (other := os.environ.get("NBKIT_OTHER_PYTHON")):
        pytest.skip("needs a second environment: set NBKIT_OTHER_PYTHON (see docs/contributing.md)")
    folder = tmp_path_factory.mktemp("exchange")

    def run(python, *steps):
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        subprocess.run([python, exchange.__file__, *steps], cwd=folder, env=environment, check=True)

    run(sys.executable, "save:out")
    run(other, "save:in", "open:out")
    run(sys.executable, "open:in")
    return {
        way: [json.loads((folder / way / f"{step}.json").read_text()) for step in ("save", "open")]
        for way in ("out", "in")
    }


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("way", ["out", "in"])
def test_a_model_predicts_alike_under_other_libraries(exchanged, way, name):
    saved, opened = exchanged[way]
    assert saved["pandas"] != opened["pandas"]
    then, now = saved["answers"][name], opened["answers"][name]
    assert not isinstance(now, str), now
    assert len(np.unique(then["numbers"], axis=0)) > 1
    assert now.keys() == then.keys()
    for key, expected in then.items():
        np.testing.assert_allclose(now[key], expected, rtol=1e-6, atol=1e-9, err_msg=key)
