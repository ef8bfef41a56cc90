"""The service's own checks on `citation_mappings`, with the messages that Google documents."""

import re
from typing import Any

_ROLES = {"items", "uri", "title", "snippet", "id"}
_POINTER = re.compile(r"(?:/(?:[^~/]|~[01])*)*")


def rejection(mappings: Any) -> str | None:
    """The first reason to refuse the value, if there is one."""
    if not isinstance(mappings, dict):
        return "must be an object mapping each tool name to its citation field pointers"
    if len(mappings.keys() - {""}) > 100:
        return f"declares {len(mappings)} tools, more than the supported maximum of 101"
    for tool, entry in mappings.items():
        if not isinstance(entry, dict):
            return f'entry for tool "{tool}" must be an object mapping citation role to JSON Pointer'
        for role, pointer in entry.items():
            subject = f'role "{role}" on tool "{tool}"'
            if role not in _ROLES:
                return f'entry for tool "{tool}" has unknown citation role "{role}"'
            if not isinstance(pointer, str):
                return f"{subject} must be a string JSON Pointer"
            if len(pointer) > 512:
                return f"{subject} exceeds the maximum pointer length of 512 characters"
            if not _POINTER.fullmatch(pointer):
                return f"{subject} is not a valid RFC 6901 JSON Pointer"
    for tool, entry in mappings.items():
        exempt = tool == "" and len(mappings) > 1
        if not exempt and "uri" not in entry and "uri" not in mappings.get("", {}):
            return f'entry for tool "{tool}" declares no "uri" role'
    return None
