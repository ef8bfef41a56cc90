"""A tour against the emulator, in a temporary folder and with no credentials: `make demo`."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

HERE = Path(__file__).resolve().parent
COMMAND = [sys.executable, "-m", "citemap_sync"]
# Nothing else is passed on, so no token, credentials file, proxy or webhook can be picked up.
KEPT_VARIABLES = ("PATH", "PYTHONPATH", "SYSTEMROOT", "TERM", "NO_COLOR")


def tour(folder: Path, environment: dict[str, str]) -> None:
    def step(story: str, command: str, exit_code: int = 0) -> None:
        print(f"\n# {story}\n$ citemap-sync {command}", flush=True)
        result = subprocess.run([*COMMAND, *command.split()], cwd=folder, env=environment)
        if result.returncode != exit_code:
            sys.exit(f"The demo expected exit code {exit_code}, not {result.returncode}.")

    step(
        "The chips that the manifest gives for a recorded response.",
        "preview manifests/handbook.yaml find_pages manifests/responses/find_pages.json",
    )
    step("What differs from the live connectors.", "plan")
    step("Write it.", "apply --auto-approve")
    step("Nothing is left to do.", "plan")

    print("\n# Someone sends a PATCH with one tool in it, which replaces the whole mapping of handbook/prod-eu.")
    httpx.patch(
        environment["CITEMAP_SYNC_ENDPOINT"]
        + "/v1/projects/acme-prod/locations/eu/collections/handbook_1961/dataConnector"
        + "?updateMask=action_config.action_params",
        content=json.dumps({"actionConfig": {"actionParams": {"citation_mappings": {"hotfix": {"uri": "/url"}}}}}),
        trust_env=False,
    ).raise_for_status()
    step("The plan catches it.", "plan --detailed-exitcode", exit_code=2)
    step("So does the scheduled check, which also finds a connector that no one manages.", "drift --unmanaged", 2)

    manifest = folder / "manifests" / "handbook.yaml"
    manifest.write_text(manifest.read_text().replace("uri: /permalink", "uri: /permaLink"))
    step("A typo that the API would accept: /permaLink. The plan shows its cost.", "plan --target handbook/dev", 1)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the emulator is stopped below
    environment = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    serve = [*COMMAND, "emulator", "--seed", str(HERE / "seed.json")]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as emulator,
    ):
        try:
            environment["CITEMAP_SYNC_ENDPOINT"] = emulator.stdout.readline().strip() or sys.exit(1)
            shutil.copytree(HERE.parents[1] / "manifests", Path(folder, "manifests"))
            tour(Path(folder), environment)
        finally:
            emulator.terminate()


if __name__ == "__main__":
    main()
