"""The inverse of a plan, kept on disk."""

import os
import time
from collections.abc import Iterable
from itertools import count

from citemap_sync.diagnostics import Failure, Position
from citemap_sync.reconcile.model import Change, Plan
from citemap_sync.reconcile.plan_file import save_plan, saved_kind

UNDO_FOLDER = ".citemap-sync"


def save_undo(changes: Iterable[Change], path: str | None) -> tuple[str, str | None]:
    """Returns the file's path, and where an earlier undo file at that path was moved."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    path = path or os.path.join(UNDO_FOLDER, f"undo-{stamp}-{os.urandom(3).hex()}.json")
    is_blank = os.path.isfile(path) and os.path.getsize(path) == 0  # as mktemp leaves it
    moved = _move_aside(path) if os.path.exists(path) and not is_blank else None
    save_plan(_inverse(changes), path, replace=is_blank)
    return path, moved


def narrow_undo(changes: Iterable[Change], path: str) -> None:
    """A connector that we never wrote must not be reverted, nor make the undo stale."""
    save_plan(_inverse(changes), path, replace=True)


def _inverse(changes: Iterable[Change]) -> Plan:
    return Plan("undo", [Change(c.address, c.id, "change", before=c.after, after=c.before) for c in changes], [])


def _move_aside(path: str) -> str:
    problem = "it exists and is not an undo file"
    if saved_kind(path) == "undo":
        stem, suffix = os.path.splitext(path)
        free = next(name for n in count(1) if not os.path.lexists(name := f"{stem}.{n}{suffix}"))
        try:
            os.rename(path, free)
            return free
        except OSError as error:
            problem = f"the earlier one cannot be moved aside: {error.strerror}"
    message = f"cannot put the undo file here: {problem}"
    raise Failure.of("unwritable-file", message, "Give --undo-file a new path.", Position(path))
