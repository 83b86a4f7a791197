"""Modules that the code names in strings, which a move would break without any error."""

import ast
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

import nbkit

AUDIT_EVENTS = {"nbkit.parquet"}


@pytest.mark.parametrize("file", ["pipelines/audit.py", "store/contents.py", "backends/launchers/launch.py"])
def test_modules_named_in_strings_exist(file):
    tree = ast.parse((Path(nbkit.__file__).parent / file).read_text(encoding="utf-8"))
    texts = {str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    modules = {text.rstrip(".") for text in texts - AUDIT_EVENTS if re.fullmatch(r"nbkit\.[\w.]+", text)}
    assert modules
    assert [name for name in sorted(modules) if find_spec(name) is None] == []
