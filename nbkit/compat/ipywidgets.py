"""ipywidgets 7, which Colab has, and 8."""

from typing import Any, NamedTuple


class Upload(NamedTuple):
    name: str
    type: str
    content: memoryview


def take_uploads(upload: Any) -> list[Upload]:
    """Empty a ``FileUpload``, so that the same file can come again, and return its files."""
    files = upload.value
    if isinstance(files, dict):  # Version 7, in which the value cannot be assigned.
        taken = [Upload(name, f["metadata"]["type"], memoryview(f["content"])) for name, f in files.items()]
        files.clear()
        return taken
    upload.value = ()
    return [Upload(file.name, file.type, file.content) for file in files]
