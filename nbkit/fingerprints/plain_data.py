"""Digests that outlive an upgrade of any library, as the keys of checkpoints must."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from nbkit.fingerprints.hasher import fingerprint
from nbkit.plain import as_json


def plain_digest(value: Any) -> str:
    """Digest numbers, text and arrays by their values. Anything else counts by its `fingerprint`."""
    return hashlib.sha256(json.dumps(as_json(value, _spelled)).encode()).hexdigest()


def _spelled(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return [value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, Mapping):
        return as_json(list(value.items()), _spelled)
    return value if isinstance(value, float) else fingerprint(value)
