"""Writes a file in one step, so that a run can be stopped at any time."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import BinaryIO

from truepage.errors import UserError

PARTIAL = ".truepage-partial"


def write_atomically(file: Path, content: BinaryIO, partial: Path) -> None:
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as written:
            shutil.copyfileobj(content, written)
            written.flush()
            os.fsync(written.fileno())
        file.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(file)
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
