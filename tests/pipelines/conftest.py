import json
import os
import shutil

import pytest

from tests.pipelines.steps import (
    REPLY,
    git,
    stand_in,
)
from tests.support.workspace import BIN, COMMAND, NEW, OLD, ROOT


@pytest.fixture
def work(work, service):
    """A connector that is behind its manifest, and a machine on which the tool is already installed."""
    service.add("a", OLD)
    work.manifest(NEW)
    work.environment["PATH"] = os.pathsep.join([str(work.path / "bin"), str(BIN), os.defpath])
    for name in ("pip", "gcloud", "gh"):  # never the real ones
        stand_in(work, name, f'echo "$*" >>{name}.log')
    for venv in ("temp/citemap-sync-venv", ".citemap-venv"):
        (work.path / venv / "bin").mkdir(parents=True)
        (work.path / venv / "bin/citemap-sync").symlink_to(COMMAND)
    return work


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of its own that holds the tracked files as they are now."""
    copy = tmp_path_factory.mktemp("checkout")
    for name in git(ROOT, "ls-files", "-z").split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git(copy, "init")
    git(copy, "add", ".")
    git(copy, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--no-gpg-sign", "-nm", "Copy")
    return copy


@pytest.fixture
def mcp_server(work, service):
    """Gives the manifest a live test, and returns the URL of a server whose reply is `service.reply`."""
    work.write("manifests/search.json", REPLY)
    work.manifest(NEW, tests=[{"tool": "search", "response": "search.json", "arguments": {}}])
    service.reply = REPLY

    def answer(request):
        if request.path != "/mcp":
            return None
        if request.method != "POST" or request.headers["Authorization"] != "Bearer mcp-secret":
            return 405 if request.method == "GET" else 401, b""
        message = json.loads(request.body)
        if "id" not in message:
            return 202, b""
        info = {"name": "wiki", "version": "1"}
        tool = {"name": "search", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info},
            "tools/list": {"tools": [tool]},
            "tools/call": {"content": [{"type": "text", "text": json.dumps(service.reply)}]},
        }.get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        return 200, {"jsonrpc": "2.0", "id": message["id"], **body}

    service.intercept = answer
    return f"{service.url}/mcp"
