"""Who calls the service."""

from collections.abc import Callable
from typing import NamedTuple


class Identity(NamedTuple):
    fetch_token: Callable[[], tuple[str, float]]  # the token, and its lifetime in seconds
    renewable: bool
    is_user: bool
    quota_project: str | None = None
