"""Explains how two mappings differ. Whether they differ is decided by `==`."""

import json
from functools import lru_cache
from typing import Literal, NamedTuple

from citemap_sync.mapping.model import DEFAULT, Entry, Mapping, role_order
from citemap_sync.text import inert, quoted

Action = Literal["add", "change", "remove"]
# An entry's roles with their values as they are shown, which makes it hashable whatever the service holds.
_Shown = tuple[tuple[str, str], ...]


class RoleEdit(NamedTuple):
    action: Action
    role: str
    before: str | None
    after: str | None
    heirs: tuple[str, ...] = ()


class ToolEdit(NamedTuple):
    action: Action
    tool: str
    roles: tuple[RoleEdit, ...]


def removed_tools(before: Mapping, after: Mapping) -> list[str]:
    return sorted(before.keys() - after.keys())


def explain(before: Mapping, after: Mapping) -> list[ToolEdit]:
    edits = []
    for tool in sorted(before.keys() | after.keys()):
        old, new = before.get(tool), after.get(tool)
        if old == new:
            continue
        roles = _role_edits(_shown(old or {}, new or {}), _shown(new or {}, old or {}))
        if tool == DEFAULT:
            roles = tuple(edit._replace(heirs=_heirs(after, edit.role)) for edit in roles)
        edits.append(ToolEdit("add" if old is None else "remove" if new is None else "change", tool, roles))
    return edits


def _heirs(mapping: Mapping, role: str) -> tuple[str, ...]:
    return tuple(sorted(tool for tool, entry in mapping.items() if tool != DEFAULT and role not in entry))


def _shown(entry: Entry, other: Entry) -> _Shown:
    return tuple(
        (role, quoted(value) if isinstance(value, str) else inert(json.dumps(value, sort_keys=True)))
        for role, value in entry.items()
        if role not in other or other[role] != value
    )


@lru_cache(maxsize=20_000)
def _role_edits(before: _Shown, after: _Shown) -> tuple[RoleEdit, ...]:
    from deepdiff import DeepDiff

    old, new = dict(before), dict(after)
    # The defaults would skip names that start with "__" and collapse large changes into one.
    tree = DeepDiff(old, new, view="tree", threshold_to_diff_deeper=0, ignore_private_variables=False)
    actions: dict[str, Action] = {
        "dictionary_item_added": "add",
        "dictionary_item_removed": "remove",
        "values_changed": "change",
    }
    edits = [
        RoleEdit(action, role, old.get(role), new.get(role))
        for kind, action in actions.items()
        for level in tree.get(kind, ())
        for role in level.path(output_format="list")
    ]
    return tuple(sorted(edits, key=lambda edit: role_order(edit.role)))
