"""The action, the pipelines to copy and the pre-commit hook. Their own text is run, with the hosts stood in for."""

import json
import os
import re
import shlex
import shutil
import signal
import ssl
import subprocess
import sys
import threading
from typing import NamedTuple
from urllib.parse import parse_qs

import pytest
import trustme
import yaml

from tests.support.service import error
from tests.support.workspace import BIN, COMMAND, NEW, OLD, OUTSIDE, ROOT, Run, finish

ACTION = ROOT / ".github/actions/citemap-sync"
PIPELINES = ROOT / "docs/pipelines"
WORKFLOWS = sorted(PIPELINES.glob("github/*.yml"))
BASH = shutil.which("bash")
EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")
REPLY = {"results": [{"url": "https://wiki.example.com/a", "title": "A"}]}


def load(path):
    return yaml.safe_load(path.read_text())


def filled(value, context):
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return EXPRESSION.sub(lambda match: context[match[1]], text)


def stand_in(work, name, script):
    (work.path / work.write(f"bin/{name}", f"#!{BASH}\nset -eu\n{script}\n")).chmod(0o755)


def bash(work, script, env, exits=0):
    return work.run("-c", script, command=[BASH], env=env, exits=exits)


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


def ambient(**more):
    """For pip's settings. Git's variables are left out, since they would point at the real checkout."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | more


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, env=ambient(), text=True)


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


def rename_the_link(service):
    service.reply = {"results": [{"permalink": "https://wiki.example.com/a", "title": "A"}]}


def refuse_writes_to_b(work, service):
    service.add("b", OLD)
    work.manifest(NEW, "a", "b")
    service.fail("PATCH", error(403), collection="b")


@pytest.mark.parametrize(
    ("schema", "files"),
    [
        ("github-actions", [ACTION / "action.yml"]),
        ("github-workflows", WORKFLOWS),
        ("gitlab-ci", [PIPELINES / "gitlab-ci.yml"]),
        ("cloudbuild", sorted(PIPELINES.glob("cloud-build/*.yaml"))),
    ],
)
def test_files_fit_their_systems_schema(work, schema, files):
    work.run(f"--builtin-schema=vendor.{schema}", *files, command=[BIN / "check-jsonschema"])


# The action


class Step(NamedTuple):
    run: Run
    outputs: dict
    summary: str


def action_step(name, inputs, **context):
    """The script of one of the action's steps, and its environment."""
    action = load(ACTION / "action.yml")
    assert inputs.keys() <= action["inputs"].keys()
    context |= {f"inputs.{key}": inputs.get(key, spec.get("default")) for key, spec in action["inputs"].items()}
    step = next(step for step in action["runs"]["steps"] if step["id"] == name)
    return step["run"], {key: filled(value, context) for key, value in step["env"].items()}


def start_action(work, inputs, env=None, **options):
    script, environment = action_step("run", inputs)
    environment |= {
        "GITHUB_ACTION_PATH": str(ACTION),
        "RUNNER_TEMP": str(work.path / "temp"),
        "GITHUB_OUTPUT": work.write("temp/output", ""),
        "GITHUB_STEP_SUMMARY": work.write("temp/summary", ""),
    }
    return work.start("-eo", "pipefail", "-c", script, command=[BASH], env=environment | (env or {}), **options)


def finish_action(work, process, exits):
    run = finish(process, exits)
    written = dict(line.split("=", 1) for line in (work.path / "temp/output").read_text().splitlines())
    context = {f"steps.run.outputs.{name}": written.get(name, "") for name in ("exit-code", "report")}
    outputs = {name: filled(spec["value"], context) for name, spec in load(ACTION / "action.yml")["outputs"].items()}
    return Step(run, outputs, (work.path / "temp/summary").read_text())


def action(work, inputs, exits=0, env=None):
    return finish_action(work, start_action(work, inputs, env), exits)


@pytest.mark.parametrize("allowed", ["false", "true"])
@pytest.mark.parametrize(("collection", "mapping", "code"), [("a", OLD, 0), ("missing", OLD, 1), ("a", NEW, 2)])
def test_action_publishes_the_exit_code_and_the_report(work, collection, mapping, code, allowed):
    work.manifest(mapping, collection)
    exits = 0 if (code, allowed) == (2, "true") else code
    step = action(work, {"command": "drift", "allow-out-of-sync": allowed}, exits)
    assert step.outputs["exit-code"] == str(code)
    assert step.summary.startswith("<!-- citemap-sync:drift -->\n")
    assert (work.path / step.outputs["report"]).read_text() == step.summary
    assert step.summary in step.run.out


def test_action_takes_each_line_as_one_literal_argument(work):
    names = ["$(touch ran)", "`touch ran`", "a; touch ran", "manifests/*", "$HOME", "~", "'a b'", '"', "a\\", "{a,b}"]
    arguments = "".join(f"  {name}\r\n\n" for name in names)
    step = action(work, {"command": "validate", "arguments": arguments, "format": "json"}, exits=1)
    report = work.read(step.outputs["report"])
    assert sorted(diagnostic["file"] for diagnostic in report["diagnostics"]) == sorted(names)
    assert not (work.path / "ran").exists()


@pytest.mark.parametrize(
    "inputs",
    [
        {"command": ""},
        {"command": "plan; touch ran"},
        {"command": "plan\nexit-code=0"},
        {"command": "plan", "format": "$(touch ran)\nexit-code=0"},
        {"command": "plan", "arguments": "--format=text"},
        {"command": "plan", "arguments": "--out plan.json"},
    ],
)
def test_action_refuses_bad_inputs(work, service, inputs):
    assert action(work, inputs, exits=1).outputs["exit-code"] == "1"
    assert not service.requests
    assert not (work.path / "ran").exists()


def test_action_keeps_the_runner_from_obeying_a_report(work, service):
    service.add("a", {"##[error]x": {"uri": "/url"}})
    out = action(work, {"command": "plan", "format": "json"}).run.out
    paused = re.fullmatch(r"::stop-commands::(\w{32})\n(.*)\n::\1::\n", out, re.S)
    assert "##[error]x" in json.loads(paused[2])["connectors"][0]["before"]


def test_action_reports_a_command_that_cannot_start_as_an_error(work):
    (work.path / "temp/citemap-sync-venv/bin/citemap-sync").unlink()
    assert action(work, {"command": "drift"}, exits=1).outputs["exit-code"] == "1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_cancelled_action_finishes_the_write_in_flight_and_starts_no_other(work, service, number):
    service.add("b", OLD)
    work.manifest(NEW, "a", "b")
    writing = threading.Event()

    def slow_write(request):
        if request.method == "PATCH":
            writing.set()
            threading.Event().wait(2)

    service.intercept = slow_write
    inputs = {"command": "apply", "arguments": "--auto-approve\n--parallelism=1", "format": "json"}
    # If pytest itself is a background job, it would hand down an ignored SIGINT, which Bash cannot trap.
    process = start_action(work, inputs, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert writing.wait(60)
    process.send_signal(number)
    step = finish_action(work, process, exits=1)
    assert work.read(step.outputs["report"])["connectors"][1]["outcome"] == "not_attempted"
    assert (service.mapping("a"), service.mapping("b")) == (NEW, OLD)


def test_action_installs_its_own_checkout_and_the_extra_on_request(checkout, tmp_path):
    def has_sdk_after_install(mcp):
        script, env = action_step("install", {"mcp": mcp}, **{"steps.python.outputs.python-path": sys.executable})
        env |= {"GITHUB_ACTION_PATH": str(checkout / ACTION.relative_to(ROOT)), "RUNNER_TEMP": str(tmp_path)}
        subprocess.run([BASH, "-eo", "pipefail", "-c", script], cwd=tmp_path, env=ambient(**env), check=True)
        return any(tmp_path.glob("citemap-sync-venv/lib/*/site-packages/mcp"))

    assert not has_sdk_after_install("false")
    assert has_sdk_after_install("true")
    (origin,) = tmp_path.glob("citemap-sync-venv/lib/*/site-packages/citemap_sync-*/direct_url.json")
    assert json.loads(origin.read_text())["url"] == checkout.as_uri()
    subprocess.run([tmp_path / "citemap-sync-venv/bin/citemap-sync", "validate"], cwd=checkout, check=True)


# GitHub Actions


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


# GitLab CI


def gitlab_job(name):
    job = load(PIPELINES / "gitlab-ci.yml")[name]
    parent = gitlab_job(job["extends"]) if "extends" in job else {}
    return parent | job | {"variables": parent.get("variables", {}) | job.get("variables", {})}


def run_gitlab_job(work, name, exits=0, **env):
    job = gitlab_job(f"citemap-{name}")
    for role in ("reader", "writer"):
        env |= {f"CITEMAP_{role.upper()}_ACCOUNT": f"{role}@example.com", f"CITEMAP_{role.upper()}_PROVIDER": role}
    variables = load(PIPELINES / "gitlab-ci.yml")["variables"] | job["variables"]
    variables |= {key: token["aud"] for key, token in job.get("id_tokens", {}).items()}  # a token is its audience
    env |= {key: re.sub(r"\$(\w+)", lambda match: env[match[1]], value) for key, value in variables.items()}
    return bash(work, "\n".join([*job["before_script"], *job["script"]]), env | {"TMPDIR": str(work.path)}, exits)


def test_gitlab_jobs_fit_the_schema_with_what_they_inherit(work):
    """The schema does not look inside a template."""
    jobs = {name: gitlab_job(name) for name in load(PIPELINES / "gitlab-ci.yml") if name.startswith("citemap-")}
    work.run("--builtin-schema=vendor.gitlab-ci", work.write("jobs.json", jobs), command=[BIN / "check-jsonschema"])


@pytest.fixture
def federation(work, service):
    """The token services, behind a proxy on loopback. The access token is the name of the account."""
    authority = trustme.CA()
    service.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("sts.googleapis.com", "iamcredentials.googleapis.com").configure_cert(service.tls)
    work.write("ca.pem", authority.cert_pem.bytes())
    work.environment |= {"HTTPS_PROXY": service.url, "NO_PROXY": "127.0.0.1", "SSL_CERT_FILE": "ca.pem"}
    api_answer = service.answer

    def answer(request):
        if request.path == "/v1/token":
            form = {name: values[0] for name, values in parse_qs(request.body.decode()).items()}
            if form["subject_token"] == f"https:{form['audience']}":
                return 200, {"access_token": form["audience"].rpartition("/")[2], "expires_in": 3600}
            return 400, {"error": "invalid_grant"}
        if account := re.search(r"/serviceAccounts/(\w+)@example.com:generateAccessToken", request.path):
            if request.headers["Authorization"] == f"Bearer {account[1]}":
                return 200, {"accessToken": account[1], "expireTime": "2999-01-01T00:00:00Z"}
            return error(403)
        return api_answer(request)

    service.answer = answer


def callers(service):
    """Who has called the API since this was last asked."""
    found = {request.headers["Authorization"] for request in service.requests if request.collection}
    service.requests.clear()
    return found


@pytest.mark.usefixtures("federation")
def test_gitlab_reviews_as_the_reader_and_fails_through_the_pipe(work, service):
    run_gitlab_job(work, "validate")
    run_gitlab_job(work, "review")
    assert callers(service) == {"Bearer reader"}
    work.manifest({"search": {"titel": "/title"}})
    run_gitlab_job(work, "validate", exits=1)
    run_gitlab_job(work, "review", exits=1)
    assert "unknown-role" in (work.path / gitlab_job("citemap-review")["artifacts"]["paths"][0]).read_text()


@pytest.mark.usefixtures("federation")
def test_gitlab_applies_as_the_writer_and_keeps_the_undo_file_of_a_failure(work, service):
    refuse_writes_to_b(work, service)
    run_gitlab_job(work, "plan")
    assert callers(service) == {"Bearer reader"}
    run_gitlab_job(work, "apply", exits=1)
    assert callers(service) == {"Bearer writer"}
    assert service.mapping("a") == NEW

    job = gitlab_job("citemap-apply")
    assert (job["when"], job["resource_group"], job["artifacts"]["when"]) == ("manual", "citemap-apply", "always")
    work.run("apply", "--plan", *job["artifacts"]["paths"])
    assert service.mapping("a") == OLD


@pytest.mark.usefixtures("federation")
def test_gitlab_schedule_finds_both_kinds_of_drift(work, service, mcp_server):
    run_gitlab_job(work, "drift", exits=2)
    assert callers(service) == {"Bearer reader"}
    rename_the_link(service)
    env = {"CITEMAP_MCP_URL": mcp_server, "CITEMAP_MCP_MANIFEST": "manifests", "CITEMAP_SYNC_MCP_TOKEN": "mcp-secret"}
    assert "/permalink" in run_gitlab_job(work, "live-test", exits=1, **env).out
    assert (work.path / "pip.log").read_text().splitlines()[-1].startswith("install --quiet citemap-sync[mcp] @ git+")


# Cloud Build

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


# The page


def test_self_healing_command_restores_a_mapping_but_drops_no_entry(work, service):
    (line,) = re.findall(r"^citemap-sync (apply --auto-approve.*)", (ROOT / "docs/pipelines.md").read_text(), re.M)
    work.run(*shlex.split(line))
    assert service.mapping("a") == NEW
    service.add("a", OLD | OUTSIDE)
    work.run(*shlex.split(line), exits=1)
    assert service.mapping("a") == OLD | OUTSIDE


# pre-commit


def pre_commit(work, *arguments):
    git(work.path, "init")
    git(work.path, "add", "manifests")
    env = ambient(PRE_COMMIT_HOME=str(work.path / "temp/pre-commit"))
    command = [BIN / "pre-commit", *arguments]
    done = subprocess.run(command, cwd=work.path, env=env, capture_output=True, text=True, timeout=600)
    return Run(done.returncode, done.stdout, done.stderr)


def test_hook_passes_and_then_catches_a_duplicate_in_another_file(work, checkout):
    run = pre_commit(work, "try-repo", checkout)
    assert (run.code, "Passed" in run.out) == (0, True), run.text
    run = pre_commit(work, "try-repo", checkout, "--files", work.manifest(NEW, name="copy"))
    assert (run.code, "[duplicate-connector]" in run.out) == (1, True), run.text


def test_hook_reads_the_folder_in_args_instead(work, checkout):
    work.write("elsewhere/wiki.yaml", (work.path / "manifests/wiki.yaml").read_text())
    work.manifest({"search": {"titel": "/title"}})
    hook = {"id": "citemap-sync-validate", "args": ["elsewhere"]}
    repository = {"repo": str(checkout), "rev": git(checkout, "rev-parse", "HEAD").strip(), "hooks": [hook]}
    work.write(".pre-commit-config.yaml", {"repos": [repository]})
    run = pre_commit(work, "run", "--all-files")
    assert (run.code, "Passed" in run.out) == (0, True), run.text
