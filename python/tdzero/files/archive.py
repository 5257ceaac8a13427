"""The container: a NumPy `.npz` with a JSON manifest, numbered arrays and a checksum."""

import hashlib
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .. import _checks, _core

FORMAT, VERSION = "tdzero", 1


def checked_path(name: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be text or a Path, not {_checks.describe(path)}")
    return Path(path).expanduser()


def write(path: Path, content: Any, arrays: Sequence[Any]) -> None:
    """Replace the file in one step, so that a crash leaves the old one or the new one."""
    header = {"format": FORMAT, "version": VERSION, "written_by": _core.__version__}
    manifest = json.dumps(header | {"content": content}, separators=(",", ":")).encode()
    members = {"manifest": np.frombuffer(manifest, np.uint8)}
    members |= {str(number): array for number, array in enumerate(arrays)}
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {path.parent}")
    draft = path.with_name(f".{os.urandom(8).hex()}.unfinished")
    try:
        with draft.open("xb") as file:
            _write_members(file, members)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        cause = f"cannot save to {path}, which is left as it was: {error.strerror or error}"
        raise OSError(error.errno, cause) from None
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> tuple[Any, list[Any]]:
    """The content and the arrays of a file that is whole, and of a version that is known."""
    with path.open("rb") as file:
        try:
            members, checksum = _members(file)
            manifest = json.loads(members["manifest"].tobytes())
            version = int(manifest["version"]) if manifest["format"] == FORMAT else 0
            if 1 <= version <= VERSION:
                arrays = [members[str(number)] for number in range(len(members) - 2)]
                if members["checksum"].tobytes() == checksum:
                    return manifest["content"], arrays
        except MemoryError:
            raise
        except Exception as error:
            raise damaged(path, f"{type(error).__name__}: {error}") from None
    if version > VERSION:
        raise ValueError(
            f"{path} is in version {version} of the format, but tdzero {_core.__version__} reads"
            f" up to version {VERSION}: it needs tdzero {manifest.get('written_by')} or newer"
        )
    raise damaged(path, "its checksum does not match")


def damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is cut short, damaged, or not a file of td.save ({cause})")


def _write_members(file: BinaryIO, members: dict[str, Any]) -> None:
    """As `np.savez`, which in older versions leaves its archive open when a write fails."""
    with zipfile.ZipFile(file, "w") as archive:

        def add(name: str, array: Any) -> None:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)

        for name, array in members.items():
            add(name, array)
        add("checksum", np.frombuffer(_checksum(archive), np.uint8))


def _members(file: BinaryIO) -> tuple[dict[str, Any], bytes]:
    """The arrays by name, and what the checksum among them should be."""
    with zipfile.ZipFile(file) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed")
        _core.ensure_memory(3.0 * os.fstat(file.fileno()).st_size, "this file", "free some memory")
        members = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                members[name.removesuffix(".npy")] = np.lib.format.read_array(member)
                # A member's CRC is checked only once all of it has been read.
                if member.read(1):
                    raise ValueError(f"{name} is longer than its array")
        return members, _checksum(archive)


def _checksum(archive: zipfile.ZipFile) -> bytes:
    """The archive's own CRCs vouch for each member, and this for the set of them."""
    members = (info for info in archive.infolist() if info.filename != "checksum.npy")
    lines = (f"{info.filename} {info.file_size} {info.CRC}\n" for info in members)
    return hashlib.sha256("".join(lines).encode()).digest()
