"""ipywidgets 7, which Colab has, and 8."""

from typing import Any


def take_uploads(upload: Any) -> list[tuple[str, memoryview]]:
    """Empty a ``FileUpload``, so that the same file can come again. Return each file's name and content."""
    files = upload.value
    if isinstance(files, dict):  # Version 7, in which the value cannot be assigned.
        taken = [(name, memoryview(file["content"])) for name, file in files.items()]
        files.clear()
        return taken
    upload.value = ()
    return [(file.name, file.content) for file in files]
