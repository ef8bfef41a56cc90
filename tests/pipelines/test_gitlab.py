import re
import ssl
from urllib.parse import parse_qs

import pytest
import trustme

from tests.pipelines.steps import (
    PIPELINES,
    bash,
    load,
    refuse_writes_to_b,
    rename_the_link,
)
from tests.support.service import error
from tests.support.workspace import BIN, NEW, OLD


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
