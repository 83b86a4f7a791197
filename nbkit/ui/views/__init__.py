"""A module per kind of result, with ``html(result)`` and, where a picture helps, ``plot(result, ax)``."""
