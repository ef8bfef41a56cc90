import subprocess

from tests.pipelines.steps import (
    ambient,
    git,
)
from tests.support.workspace import BIN, NEW, Run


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
