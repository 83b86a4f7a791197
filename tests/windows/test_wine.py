"""Runs `checks.py` on Windows Python under Wine."""

import os
import subprocess
from pathlib import Path

import pytest

CHECKS = Path(__file__).with_name("checks.py")


@pytest.mark.skipif(
    not os.environ.get("NBKIT_TEST_WINE"), reason="needs Wine: set NBKIT_TEST_WINE (see docs/platforms.md)"
)
@pytest.mark.timeout(1800)
def test_the_windows_checks_pass_under_wine():
    # That Python has neither the plug-ins of the usual options nor what the shared fixtures import.
    options = ["-qx", "--timeout=900", "--noconftest", "-o", "addopts=", "-p", "no:cacheprovider"]
    command = [CHECKS.parents[2] / ".ci/wine", "python", "-m", "pytest", *options, f"Z:{CHECKS}"]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    assert run.returncode == 0 and " passed" in run.stdout, run.stdout
