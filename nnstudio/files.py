"""Reading text as people save it, and writing files without ever leaving half of one."""

import codecs
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nnstudio.errors import InputError
from nnstudio.limits import MAX_TEXT_FILE_BYTES

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def resource_path(*parts: str) -> Path:
    """A bundled file: inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    root = package / "resources" if (package / "resources").is_dir() else package.parent / "resources"
    return root.joinpath(*parts)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the system's refusal to read `path` into advice."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file in it.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def read_text(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > MAX_TEXT_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TEXT_FILE_BYTES >> 20} MiB for text. Check the path.")
        data = path.read_bytes()
    return as_text(data, str(path))


def as_text(data: bytes, source: str) -> str:
    text = _decode(data)
    if "\0" in text:
        raise InputError(f"{source} is not a text file. Check the path, or save it as UTF-8 text.")
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def _decode(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    for zeros, encoding in ((data[1::2], "utf-16-le"), (data[::2], "utf-16-be")):
        if zeros.count(0) > len(data) / 3:
            return data.decode(encoding, "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path beside `path`, which takes its place only when the block succeeds."""
    scratch = path.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another folder."
        ) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def refuse_to_overwrite(path: Path, protected: tuple[Path, ...]) -> None:
    if path.exists() and any(other.exists() and path.samefile(other) for other in protected):
        raise InputError(f"Writing {path} would overwrite the model that is open. Choose another place.")


def safe_file_name(name: str) -> str:
    """A name from a model, made harmless as one component of a path."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[:60] or "unnamed"
