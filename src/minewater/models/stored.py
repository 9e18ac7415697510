"""A model on disk: a folder with model.json and plain arrays. Loading one runs no code."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from minewater.core.errors import UserError

FORMAT = 1

Floats: TypeAlias = NDArray[np.float64]
Arrays: TypeAlias = dict[str, NDArray[Any]]


def make_room(folder: Path, kind: str) -> None:
    """A mistyped folder must not cost a model of the other kind."""
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (held := msgspec.json.decode((folder / "model.json").read_bytes())["kind"]) != kind:
            raise UserError(f"{folder} holds a {held} model: choose another folder")


def save(folder: Path, kind: str, spec: msgspec.Struct, arrays: Arrays) -> None:
    """Replace any model in the folder at one stroke: the new model.json names the new arrays."""
    make_room(folder, kind)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    document = {"format": FORMAT, "kind": kind, "arrays_sha256": digest, "spec": spec}

    for path, content in (
        (_arrays_path(folder, digest), buffer.getvalue()),
        (folder / "model.json", msgspec.json.format(msgspec.json.encode(document)) + b"\n"),
    ):
        draft = path.with_suffix(".draft")
        draft.write_bytes(content)
        draft.replace(path)
    for old in folder.glob(f"arrays-{'[0-9a-f]' * 12}.npz"):
        if old != _arrays_path(folder, digest):
            old.unlink()


@contextmanager
def opened(folder: Path, kind: str, spec_type: Any) -> Iterator[tuple[Any, Arrays]]:
    """Yield a model's parts. Whatever then proves wrong with them is reported as damage."""
    if not (folder / "model.json").is_file():
        raise UserError(f"no model at {folder}: make one with `minewater {kind} train`")
    try:
        document = msgspec.json.decode((folder / "model.json").read_bytes())
        if document["format"] != FORMAT:
            raise UserError(
                f"{folder} has model format {document['format']}, and this release reads "
                f"{FORMAT}: upgrade minewater"
            )
        if document["kind"] != kind:
            raise UserError(f"{folder} holds a {document['kind']} model, not a {kind} model")
        content = _arrays_path(folder, document["arrays_sha256"]).read_bytes()
        if hashlib.sha256(content).hexdigest() != document["arrays_sha256"]:
            raise ValueError("its arrays do not match their checksum")
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        yield msgspec.convert(document["spec"], spec_type), arrays
    except (ValueError, LookupError, TypeError, FileNotFoundError, zipfile.BadZipFile) as error:
        raise UserError(
            f"the model at {folder} is damaged ({error}): copy or train it again"
        ) from None


def version(folder: Path) -> str:
    """Changes with anything in the model, since model.json holds its arrays' checksum."""
    return hashlib.sha256((folder / "model.json").read_bytes()).hexdigest()[:12]


def _arrays_path(folder: Path, digest: str) -> Path:
    return folder / f"arrays-{digest[:12]}.npz"


def part(arrays: Arrays, owner: str) -> Arrays:
    """The arrays of one part of a model."""
    start = f"{owner}."
    return {
        key.removeprefix(start): array for key, array in arrays.items() if key.startswith(start)
    }


def join(parts: dict[str, Arrays]) -> Arrays:
    return {f"{owner}.{key}": array for owner, own in parts.items() for key, array in own.items()}
