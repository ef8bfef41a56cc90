"""Runs the steps of pipeline files and of the action as their systems would."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

import yaml

from tests.support.service import error
from tests.support.workspace import NEW, OLD, ROOT, Run, finish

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


def ambient(**more):
    """For pip's settings. Git's variables are left out, since they would point at the real checkout."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | more


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, env=ambient(), text=True)


def rename_the_link(service):
    service.reply = {"results": [{"permalink": "https://wiki.example.com/a", "title": "A"}]}


def refuse_writes_to_b(work, service):
    service.add("b", OLD)
    work.manifest(NEW, "a", "b")
    service.fail("PATCH", error(403), collection="b")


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
