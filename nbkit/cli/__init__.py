"""The ``nbkit`` command."""
