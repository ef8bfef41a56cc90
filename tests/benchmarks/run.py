"""`make bench`, or `make bench ONLY="plan apply"`. Prints a Markdown table; ratios are within one run."""

import json
import os
import shutil
import ssl
import sys
import tempfile
import time
from functools import partial
from itertools import repeat
from pathlib import Path

import trustme

from tests.benchmarks.harness import LATENCY, PROJECT, Bench, floor, mapping, time_tofu
from tests.support.credentials import TokenServer
from tests.support.mcp_server import McpServer, text
from tests.support.service import Service

WANTED, DRIFTED = mapping(3), mapping(3, "/name")


def row(work, timing, **references):
    ratios = [
        f"{seconds / timing.seconds:.2f}x faster than tofu ({seconds:.2f} s)"
        if name == "tofu"
        else f"{timing.seconds / seconds:.2f}x {name} ({seconds:.3g} s)"
        for name, seconds in references.items()
    ]
    print(f"| {work} | {timing.seconds:.3f} | {timing.megabytes:.0f} | {'; '.join(ratios)} |", flush=True)


def startup(bench):
    python = bench.time("-c", "pass", command=sys.executable, runs=21).seconds
    bench.write_manifest(3, WANTED)
    row("`--help`", bench.time("--help", runs=21), python=python)
    row("validate, one file", bench.time("validate", runs=21), python=python)
    for count in (10_000, 100_000):
        bench.write_manifest(count, WANTED)
        row(f"validate, {count:,} connectors in one file", bench.time("validate", runs=3))
    for n in range(10_000):
        bench.write_manifest(1, WANTED, name=f"fleet{n or ''}", first=n)
    row("validate, 10,000 files", bench.time("validate", runs=3))


def plan(bench):
    corpus, tofu, curl = os.environ.get("CITEMAP_SYNC_CORPUS"), os.environ.get("TOFU_PREFIX"), shutil.which("curl")
    for count in (1, 40, 500, 5000):
        is_large, peers = count == 5000, {}
        runs = 3 if is_large else 5
        bench.write_manifest(count, WANTED)
        with bench.emulator(DRIFTED if is_large and n % 10 == 0 else WANTED for n in range(count)) as url:
            timing = bench.time("plan", "--detailed-exitcode", exits=2 * is_large, runs=runs)
            if corpus and tofu and not is_large:
                peers["tofu"] = time_tofu(corpus, tofu, url, count)
            if curl:
                peers["curl"] = bench.time_curl(curl, url, count, runs).seconds
        row(f"plan, {count:,}{', a tenth drifted' * is_large}", timing, **peers)


def apply(bench):
    for count in (40, 500):
        with bench.emulator([DRIFTED] * count):
            rewrites = iter([partial(bench.write_manifest, count, wanted) for wanted in (WANTED, DRIFTED, WANTED)])
            timing = bench.time("apply", "--auto-approve", runs=3, before=rewrites)
        row(f"apply, {count:,}, all drifted", timing, floor=floor(count, 4))


def discovery(bench):
    for count in (50, 500):
        least = LATENCY + floor(count)
        with bench.emulator(mapping(3, f"/title{n // 3}") for n in range(count)):
            clear = repeat(partial(shutil.rmtree, bench.path / "manifests", ignore_errors=True))
            row(
                f"import, {count}",
                bench.time("import", "--project", PROJECT, "--out", "manifests", before=clear),
                floor=least,
            )
            row(f"drift --unmanaged, {count}", bench.time("drift", "--unmanaged"), floor=least)


def formats(bench):
    for count in (40, 400):
        bench.write_manifest(count, mapping(101))
        with bench.emulator(mapping(101, f"/old{n}_") for n in range(count)):
            for output in ("text", "json", "markdown", "github"):
                timing = bench.time("plan", "--format", output, runs=3)
                row(
                    f"plan as {output}, {count} connectors of 101 tools, every change different",
                    timing,
                    floor=floor(count),
                )


def response(count):
    def page(n):
        author = {"name": f"Account {n}", "html_url": f"https://example.com/people/{n}"}
        links = {"url": f"https://api.example.com/v1/{n}", "link0": f"https://example.com/{n}"}
        return {"id": f"p{n}", "title0": f"Page {n}", **links, "author": author, "summary": "Some words. " * 12}

    return text({"total": count, "results": [page(n) for n in range(count)]})


def chips(bench):
    bench.write_manifest(1, WANTED)
    for size, count in (("10 results", 10), ("10 MB", 25_000)):
        bench.write("r.json", response(count))
        row(f"preview, {size}", bench.time("preview", "manifests", "search", "r.json"))
        row(f"preview as JSON, {size}", bench.time("preview", "manifests", "search", "r.json", "--format", "json"))
        row(f"suggest, {size}", bench.time("suggest", "search", "r.json"))
    for count in (300, 3000):
        tests = [
            {"tool": "search", "response": bench.write(f"manifests/{n}.json", response(10))[10:]} for n in range(count)
        ]
        bench.write_manifest(3, WANTED, tests=f"tests: {json.dumps(tests)}")
        row(f"test, {count:,} recordings", bench.time("test", runs=3))
    with McpServer() as server:
        for size, count in (("10 results", 10), ("10 MB", 25_000)):
            server.results["search"] = response(count)
            row(f"record, {size}", bench.time("record", server.url, "search", runs=3))


def connections(bench):
    authority = trustme.CA()
    bench.write("ca.pem", authority.cert_pem.bytes())
    for count in (40, 400):
        bench.write_manifest(count, WANTED)
        with bench.emulator([WANTED] * count), TokenServer() as tokens:
            plain = bench.time("plan").seconds
            for kind, path in (
                ("a service account", tokens.service_account_file),
                ("federation", tokens.federation_file),
            ):
                timing = bench.time("plan", env={"GOOGLE_APPLICATION_CREDENTIALS": path(bench)})
                row(f"plan with {kind}, {count}", timing, plain=plain)
        with Service() as proxy:
            proxy.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("localhost").configure_cert(proxy.tls)
            proxy.intercept = lambda request: time.sleep(LATENCY)
            for n in range(count):
                proxy.add(f"c{n}", WANTED, project=PROJECT)
            variables = {
                "CITEMAP_SYNC_ENDPOINT": "https://localhost",
                "HTTPS_PROXY": proxy.url,
                "SSL_CERT_FILE": "ca.pem",
            }
            row(f"plan over TLS through a proxy, {count}", bench.time("plan", env=variables), plain=plain)


if __name__ == "__main__":
    print("| Work | Seconds | Peak MB | Beside |\n|---|---|---|---|")
    for group in (startup, plan, apply, discovery, formats, chips, connections):
        if group.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                group(Bench(Path(folder)))
