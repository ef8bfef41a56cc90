import re
import shlex

import pytest

from tests.pipelines.steps import (
    ACTION,
    PIPELINES,
    WORKFLOWS,
)
from tests.support.workspace import BIN, NEW, OLD, OUTSIDE, ROOT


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


def test_self_healing_command_restores_a_mapping_but_drops_no_entry(work, service):
    (line,) = re.findall(r"^citemap-sync (apply --auto-approve.*)", (ROOT / "docs/pipelines.md").read_text(), re.M)
    work.run(*shlex.split(line))
    assert service.mapping("a") == NEW
    service.add("a", OLD | OUTSIDE)
    work.run(*shlex.split(line), exits=1)
    assert service.mapping("a") == OLD | OUTSIDE
