"""The manifest's JSON Schema, for editors. `validate` checks more than a schema can."""

from typing import Any

from citemap_sync.mapping.model import COLLECTION_PATTERN, DATA_STORE_SUFFIX, ITEM_ROLES, LOCATIONS, PROJECT_PATTERN
from citemap_sync.mapping.rules import MAX_NAMED_TOOLS, MAX_POINTER_LENGTH

Schema = dict[str, Any]

_ROLES = {
    "items": 'Where the list of results is, from the root of the response. "" is the whole response.',
    "uri": "The link that the chip opens, from each item. Required, here or in the default entry.",
    "title": "The chip's title, from each item. Without it, chips read Untitled.",
    "snippet": "The chip's short text, from each item. Without it, one is chosen from common fields.",
    "id": "A stable ID for the source, from each item. Without it, the link is the ID.",
}
# Manifests read these as text, but an editor's YAML parser may have typed them.
_TEXT = ["string", "number", "boolean"]


def _object(properties: Schema, *required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def manifest_schema() -> Schema:
    pointer = {"type": "string", "maxLength": MAX_POINTER_LENGTH, "pattern": "^(/([^~/]|~[01])*)*$"}
    mapping = {"$ref": "#/definitions/mapping"}
    any_case = "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in name) for name in LOCATIONS)
    connector = _object(
        {
            "project": {
                "description": "The project's ID or number.",
                "type": _TEXT,
                "pattern": f"^{PROJECT_PATTERN.pattern}$",
            },
            "location": {"anyOf": [{"enum": list(LOCATIONS)}, {"type": "string", "pattern": f"^({any_case})$"}]},
            "collection": {
                "description": "The collection ID, or the data store ID that the console shows.",
                "type": _TEXT,
                "pattern": f"^{COLLECTION_PATTERN.pattern}({DATA_STORE_SUFFIX})?$",
            },
            "citation_mappings": mapping,
        },
        *("project", "location", "collection"),
    )
    test = _object(
        {
            "tool": {"description": "The tool's bare name.", "type": _TEXT},
            "response": {"description": "A recorded response, relative to this file.", "type": "string"},
            "arguments": {"description": "What `test --server` calls the tool with.", "type": "object"},
            "chips": {
                "description": "All the chips, in order. Only the listed fields are compared.",
                "type": "array",
                "items": _object({role: {"type": _TEXT} for role in ITEM_ROLES}),
            },
            "connectors": {"description": "Labels to narrow the test to.", "type": "array", "items": {"type": _TEXT}},
        },
        *("tool", "response"),
    )
    manifest = {
        "citation_mappings": mapping,
        "connectors": {
            "description": "The connectors that get the mapping, by label.",
            "type": "object",
            "minProperties": 1,
            "additionalProperties": connector,
        },
        "tests": {"type": ["array", "null"], "items": test},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "citemap-sync manifest",
        **_object(manifest, "connectors"),
        "definitions": {
            "mapping": {
                "description": 'Pointers by tool name. "" is the default entry, and {} clears the mapping.',
                "type": "object",
                "maxProperties": MAX_NAMED_TOOLS + 1,
                "additionalProperties": _object({r: {"description": text, **pointer} for r, text in _ROLES.items()}),
            }
        },
    }
