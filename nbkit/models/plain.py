"""Settings as JSON data, for the record."""

import math
import re
from typing import Any

import numpy as np


def plain_setting(value: Any) -> Any:
    """A value as strict JSON: NaN becomes null, and an object its description.

    >>> plain_setting({"sizes": np.arange(2), "missing": math.nan, "objective": plain_setting})
    {'sizes': [0, 1], 'missing': None, 'objective': '<function plain_setting>'}
    """
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, dict):
        return {str(key): plain_setting(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_setting(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else repr(value)
    if isinstance(value, str | int | float | None):
        return value
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))  # An address differs in each process.
