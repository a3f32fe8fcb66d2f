"""The bundled example."""

from pathlib import Path

from nnstudio.errors import InputError
from nnstudio.files import reading, resource_path, write_atomically


def write_example(folder: Path) -> Path:
    """Returns the project. Files already there are kept: the user may have edited the project."""
    source = resource_path("example")
    for path in sorted(each for each in source.rglob("*") if each.is_file()):
        target = folder / path.relative_to(source)
        with reading(target):
            if not target.exists():
                write_atomically(target, path.read_bytes())
            elif path.suffix == ".onnx" and target.read_bytes() != path.read_bytes():
                raise InputError(f"{target} is another model, and is not overwritten. Choose an empty folder.")
    return folder / "example.nnstudio"
