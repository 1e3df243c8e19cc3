"""The libraries inside a wheel."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

from kernelwright.binary.elf import unreadable

# Real libraries shrink to a tenth at best.
_MAX_INFLATION = 100
_ALWAYS_ALLOWED = 64 << 20


def is_wheel(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".whl" or file.read(2) == b"PK"


def unpack_libraries(wheel: Path, folder: Path) -> list[Path]:
    """Unpack a wheel's libraries in their own folders, so that `$ORIGIN` paths still work."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            members = [m for m in archive.infolist() if re.search(r"\.so(\.\d+)*$", m.filename)]
            # zipfile stops at the size that a member declares, so these sizes can be relied on.
            size = sum(member.file_size for member in members)
            if size > _ALWAYS_ALLOWED + _MAX_INFLATION * wheel.stat().st_size:
                raise ValueError(f"it claims to unpack to {size:,} bytes")
            if not members:
                raise ValueError("it contains no library")
            return [Path(archive.extract(member, folder)) for member in members]
    except OSError:
        raise
    except Exception as error:
        reason = (
            str(error) if type(error) is ValueError else f"it is not a complete wheel ({error})"
        )
        raise unreadable(wheel, reason) from None
