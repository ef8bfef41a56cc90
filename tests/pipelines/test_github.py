import os
import shutil

import pytest

from tests.pipelines.steps import (
    ACTION,
    PIPELINES,
    WORKFLOWS,
    action,
    bash,
    filled,
    load,
    refuse_writes_to_b,
    rename_the_link,
    stand_in,
)
from tests.support.workspace import NEW, OLD, OUTSIDE


def github_job(workflow, name):
    return load(PIPELINES / f"github/citemap-{workflow}.yml")["jobs"][name]


def run_github_job(work, workflow, name, exits=0, context=None):
    """Runs the job's use of the action."""
    (step,) = (step for step in github_job(workflow, name)["steps"] if "/citemap-sync@" in step.get("uses", ""))
    inputs, env = ({k: filled(v, context) for k, v in step.get(part, {}).items()} for part in ("with", "env"))
    return action(work, inputs, exits, env)


def test_no_expression_is_pasted_into_shell_text():
    jobs = [load(ACTION / "action.yml")["runs"], *(job for path in WORKFLOWS for job in load(path)["jobs"].values())]
    scripts = [step["run"] for job in jobs for step in job["steps"] if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


def test_github_has_one_writer_which_is_approved_and_serialised():
    jobs = [(workflow, job) for workflow in map(load, WORKFLOWS) for job in workflow["jobs"].values()]
    ((workflow, job),) = (pair for pair in jobs if "WRITER" in str(pair[1]))
    assert job["environment"] == "citemap-apply"
    assert workflow["concurrency"] == {"group": "citemap-apply", "cancel-in-progress": False}
    assert set(workflow[True]) == {"push", "workflow_dispatch"}  # YAML reads the key `on` as true
    assert all(workflow["permissions"] == {} for workflow, _ in jobs)


def test_github_annotates_a_faulty_manifest(work):
    run_github_job(work, "plan", "validate")
    work.manifest({"search": {"titel": "/title"}})
    step = run_github_job(work, "plan", "validate", exits=1)
    assert step.run.out.startswith("::error file=manifests/wiki.yaml,line=")
    assert step.summary.startswith("### citemap-sync validate\n\nExit code 1.\n")


@pytest.mark.skipif(not shutil.which("jq", path=os.defpath), reason="jq stands in for gh's --jq")
def test_github_posts_one_comment_and_then_updates_it(work):
    stand_in(work, "gh", 'if [ "$3" = --paginate ]; then jq -r "$5" comments.json; else echo "$*"; fi')
    step = github_job("plan", "plan")["steps"][-1]

    def comment(report, exits=0):
        context = {"github.token": "t", "github.event.pull_request.number": "7", "steps.plan.outputs.report": report}
        env = {name: filled(value, context) for name, value in step["env"].items()}
        return bash(work, step["run"], env | {"GITHUB_REPOSITORY": "o/r"}, exits).out

    plan = run_github_job(work, "plan", "plan")
    report = plan.outputs["report"]
    assert comment(report, exits=2) == ""  # the comments could not be listed
    others = [
        {"id": 2, "user": {"login": "reviewer"}, "body": plan.summary},
        {"id": 3, "user": {"login": "github-actions[bot]"}, "body": "Coverage is unchanged."},
    ]
    work.write("comments.json", others)
    assert comment(report).startswith(f"api repos/o/r/issues/7/comments --method POST --field body=@{report}")

    work.write("comments.json", [{"id": 1, "user": {"login": "github-actions[bot]"}, "body": plan.summary}, *others])
    assert comment(report).startswith(f"api repos/o/r/issues/comments/1 --method PATCH --field body=@{report}")


def test_github_applies_the_saved_plan_and_keeps_the_undo_file_of_a_failure(work, service):
    refuse_writes_to_b(work, service)
    assert run_github_job(work, "apply", "plan").outputs["exit-code"] == "2"
    assert (work.path / github_job("apply", "plan")["steps"][-1]["with"]["path"]).exists()
    work.manifest(OUTSIDE)
    run_github_job(work, "apply", "apply", exits=1)
    assert (service.mapping("a"), service.mapping("b")) == (NEW, OLD)

    upload = github_job("apply", "apply")["steps"][-1]
    assert upload["if"] == "always()"
    work.run("apply", "--plan", upload["with"]["path"])
    assert service.mapping("a") == OLD


def test_github_drift_posts_an_unmanaged_connector_to_the_webhook(work, service):
    service.add("a", NEW)
    run_github_job(work, "drift", "drift", context={"secrets.CITEMAP_SYNC_WEBHOOK_URL": ""})  # as when it is not set
    service.add("stray")
    service.fail("POST", (200, {}))
    run_github_job(work, "drift", "drift", 2, {"secrets.CITEMAP_SYNC_WEBHOOK_URL": f"{service.url}/hook"})
    assert service.requests[-1].path == "/hook"


def test_github_live_test_catches_a_renamed_field(work, service, mcp_server):
    context = {
        "secrets.CITEMAP_SYNC_MCP_TOKEN": "mcp-secret",
        "vars.CITEMAP_MCP_MANIFEST": "manifests/wiki.yaml",
        "vars.CITEMAP_MCP_URL": mcp_server,
    }
    assert github_job("drift", "live-test")["steps"][-1]["with"]["mcp"] is True
    run_github_job(work, "drift", "live-test", 0, context)
    rename_the_link(service)
    assert "/permalink" in run_github_job(work, "drift", "live-test", 1, context).run.out
