"""Get, update and list over connectors held in memory."""

import json
import re
import threading
import zlib
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from citemap_sync.emulator.rules import rejection

Json = dict[str, Any]

_NAME = re.compile(r"projects/([^/]+)/locations/([^/]+)/collections/([^/]+)/dataConnector")
# A leading /LOCATION stands for that location's host.
_ROUTE = re.compile(r"(?:/([^/]+))?/(v1|v1alpha)/projects/([^/]+)/locations/([^/]+)/collections(?:/([^/]+)/(\w+))?")
_PARAMETERS = (
    *("auth_type", "auth_uri", "auth_uri_params", "citation_mappings", "client_id", "client_secret", "instance_uri"),
    *("mcp_agent_instructions", "mcp_server_description", "mcp_server_source", "scopes", "token_uri"),
    "use_agent_gateway_egress",
)
_WRITE_ONLY = ("client_id", "client_secret")
_STATUS_NAMES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND"}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.body = {"error": {"code": status, "message": message, "status": _STATUS_NAMES[status]}}


class Api:
    def __init__(self, seed: Any) -> None:
        """The seed holds `connectors`, a list of GET bodies, and optionally `projects`, from ID to number."""
        self._lock = threading.Lock()
        self._places: dict[tuple[str, str], dict[str, Json]] = {}
        if not isinstance(seed, dict) or not isinstance(seed.get("connectors"), list):
            raise ValueError('it needs a list under "connectors"')
        if not isinstance(seed.get("projects", {}), dict):
            raise ValueError('"projects" must map project IDs to numbers')
        self._numbers = {project: str(number) for project, number in seed.get("projects", {}).items()}
        for connector in seed["connectors"]:
            self.create(connector)

    def create(self, connector: Any) -> None:
        name = _NAME.fullmatch(str(connector.get("name"))) if isinstance(connector, dict) else None
        if not name:
            raise ValueError("each connector needs a name: projects/P/locations/L/collections/C/dataConnector")
        config = connector.get("actionConfig", {})
        if not isinstance(config, dict) or not isinstance(config.get("actionParams", {}), dict):
            raise ValueError(f"actionConfig and actionParams of {name[0]} must be objects")
        number, location, collection = self._number(name[1]), name[2], name[3]
        self._places.setdefault((number, location), {})[collection] = {
            "state": "ACTIVE",
            "dataSource": "custom_mcp",
            "refreshInterval": "86400s",
            "createTime": _now(),
            "updateTime": _now(),
            **connector,
            "name": f"projects/{number}/locations/{location}/collections/{collection}/dataConnector",
            "actionConfig": {"isActionConfigured": True, "actionParams": {}, **config},
        }

    def answer(self, method: str, target: str, body: bytes = b"") -> tuple[int, Json]:
        try:
            with self._lock:
                return 200, self._route(method, target, body)
        except Refusal as refusal:
            return refusal.status, refusal.body

    def _number(self, project: str) -> str:
        if project.isdigit():
            return project
        return self._numbers.get(project) or str(10**11 + zlib.crc32(project.encode()))

    def _route(self, method: str, target: str, body: bytes) -> Json:
        url = urlsplit(target)
        route = _ROUTE.fullmatch(unquote(url.path))
        if not route:
            raise Refusal(404, f"No such method: {method} {url.path}")
        host, version, project, location, collection, kind = route.groups()
        if host not in (None, location):
            raise Refusal(400, f'Incorrect API endpoint used. This endpoint serves "{host}", not "{location}".')
        query = dict(parse_qsl(url.query))
        parent = f"projects/{self._number(project)}/locations/{location}/collections"
        place = self._places.get((self._number(project), location), {})
        if kind == "dataConnector" and method in ("GET", "PATCH"):
            if collection not in place:
                raise Refusal(404, f"DataConnector {parent}/{collection}/dataConnector not found.")
            if method == "PATCH":
                place[collection] = _updated(place[collection], query.get("updateMask", ""), body)
            return _public(place[collection])
        if (method, version, kind) == ("GET", "v1alpha", None):
            return _page("collections", _collections(parent, place), query, usual=100, most=1000)
        if (method, collection, kind) == ("GET", "default_collection", "dataStores"):
            return _page("dataStores", _data_stores(parent, place), query, usual=10, most=50)
        raise Refusal(404, f"No such method: {method} {url.path}")


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _public(connector: Json) -> Json:
    config = connector["actionConfig"]
    shown = {
        key: value
        for key, value in config["actionParams"].items()
        if key not in _WRITE_ONLY and (key, value) != ("citation_mappings", {})
    }
    return {**connector, "actionConfig": {**config, "actionParams": shown}}


def _updated(connector: Json, mask: str, body: bytes) -> Json:
    try:
        config = json.loads(body).get("actionConfig", {})
        sent = {**config.get("actionParams", {})}
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise Refusal(400, "Invalid JSON payload received.") from None
    if mask in ("action_config.action_params", "actionConfig.actionParams"):
        config = connector["actionConfig"]
    elif mask not in ("action_config", "actionConfig"):
        raise Refusal(400, f'The emulator does not support the update mask "{mask}".')
    held = connector["actionConfig"]["actionParams"]
    for key in sent:
        if key not in _PARAMETERS and key not in held:
            raise Refusal(400, f"Data Connector parameters must be one of: {', '.join(_PARAMETERS)} but got: {key}")
    if sent.get("auth_type") == "OAUTH" and "client_id" not in sent:
        raise Refusal(400, "Connector params must contain client_id.")
    if "citation_mappings" in sent and (reason := rejection(sent["citation_mappings"])):
        raise Refusal(400, f"citation_mappings {reason}.")
    return {**connector, "updateTime": _now(), "actionConfig": {**config, "actionParams": {**held, **sent}}}


def _collections(parent: str, place: dict[str, Json]) -> list[Json]:
    """Listing embeds only a part of each connector, without its mapping."""
    return [{"name": f"{parent}/default_collection"}] + [
        {"name": f"{parent}/{name}", "dataConnector": {key: connector[key] for key in ("name", "state", "dataSource")}}
        for name, connector in place.items()
    ]


def _data_stores(parent: str, place: dict[str, Json]) -> list[Json]:
    return [
        {"name": f"{parent}/default_collection/dataStores/{name}_{entity}"}
        for name, connector in place.items()
        for entity in ["mcp_data" if connector["dataSource"] == "custom_mcp" else "documents"]
    ]


def _page(key: str, entries: list[Json], query: dict[str, str], usual: int, most: int) -> Json:
    size, start = query.get("pageSize", "0"), query.get("pageToken", "0")
    if not re.fullmatch(r"[0-9]{1,9} [0-9]{1,9}", f"{size} {start}"):
        raise Refusal(400, "Invalid page size or page token.")
    end = int(start) + min(int(size) or usual, most)
    page = {key: entries[int(start) : end], "nextPageToken": str(end) if end < len(entries) else ""}
    return {name: value for name, value in page.items() if value}
