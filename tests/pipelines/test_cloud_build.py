import shutil

import pytest

from tests.pipelines.steps import (
    PIPELINES,
    bash,
    load,
    refuse_writes_to_b,
    rename_the_link,
    stand_in,
)
from tests.support.workspace import NEW, OLD, OUTSIDE

STORAGE = """
from=${3/gs:\\/\\//} to=${4:-}
to=${to/gs:\\/\\//}
case $2 in
  cp) if [ "${5:-}" = --if-generation-match=0 ] && [ -e "$to" ]; then exit 1; fi; cp "$from" "$to" ;;
  *) "$2" "$from" ;;
esac
"""


@pytest.fixture
def bucket(work):
    stand_in(work, "gcloud", STORAGE)
    stand_in(work, "sleep", "")
    stand_in(work, "python", "")
    shutil.copy(work.path / "bin/pip", work.path / ".citemap-venv/bin")
    for folder in ("plans", "undo"):
        (work.path / "BUCKET" / folder).mkdir(parents=True)
    return work.path / "BUCKET"


def run_build(work, name, **env):
    """The run of the step that ends the build."""
    build = load(PIPELINES / f"cloud-build/{name}.yaml")
    assert build["options"]["automapSubstitutions"]
    env = build["substitutions"] | {"BUILD_ID": "build-1", "COMMIT_SHA": "abc"} | env
    for step in build["steps"]:
        run = bash(work, step["script"], env, exits=None)
        if run.code and not step.get("allowFailure"):
            break
    for leftover in ("plan.json", "undo.json"):  # the next build has a new workspace
        (work.path / leftover).unlink(missing_ok=True)
    return run


def test_cloud_build_reviews(work):
    run = run_build(work, "review")
    assert (run.code, "1 to change" in run.out) == (0, True)
    work.manifest(NEW, "missing")
    assert run_build(work, "review").code == 1


def test_cloud_build_applies_the_first_plan_of_its_commit(work, service, bucket):
    assert run_build(work, "apply").code == 1  # approved before there was a plan
    assert run_build(work, "plan").code == 0
    work.manifest(OUTSIDE)
    assert run_build(work, "plan").code == 1
    assert run_build(work, "apply").code == 0
    assert service.mapping("a") == NEW
    assert run_build(work, "apply", BUILD_ID="build-2").code == 0  # with nothing to write, and so no undo file
    assert [path.name for path in bucket.glob("undo/*")] == ["build-1.json"]


def test_cloud_build_keeps_the_undo_file_of_a_failure_and_unlocks(work, service, bucket):
    refuse_writes_to_b(work, service)
    run_build(work, "plan")
    assert run_build(work, "apply").code == 1
    assert service.mapping("a") == NEW
    assert not (bucket / "apply.lock").exists()
    work.run("apply", "--plan", bucket / "undo/build-1.json")
    assert service.mapping("a") == OLD


def test_cloud_build_logs_an_undo_file_that_it_cannot_upload(work, bucket):
    (bucket / "undo").rmdir()
    run_build(work, "plan")
    run = run_build(work, "apply")
    assert (run.code, run.json["connectors"][0]["after"]) == (1, OLD)
    assert not (bucket / "apply.lock").exists()


def test_cloud_build_writes_nothing_while_another_build_holds_the_lock(work, service, bucket):
    run_build(work, "plan")
    (bucket / "apply.lock").write_text("build-0")
    run = run_build(work, "apply")
    assert (run.code, "Build build-0 holds the lock" in run.err) == (1, True)
    assert (bucket / "apply.lock").read_text() == "build-0"
    assert not service.patches


def test_cloud_build_schedule_runs_the_live_test_even_after_drift(work, service, mcp_server):
    env = {"_MCP_URL": mcp_server, "_MCP_MANIFEST": "manifests", "CITEMAP_SYNC_MCP_TOKEN": "mcp-secret"}
    assert run_build(work, "drift").code == 2
    assert run_build(work, "drift", **env).code == 2
    rename_the_link(service)
    run = run_build(work, "drift", **env)
    assert (run.code, "/permalink" in run.out) == (1, True)
