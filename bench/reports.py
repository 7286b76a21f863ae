"""Measures large reports, and a job through the page. See docs/benchmarks.md."""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generation import HERE, show
from playwright.sync_api import sync_playwright

from maest.ontology.report import RanTest, RunReport
from maest.reports.formats import rendered

sys.path.append(str(HERE.parent / "tests"))
from clusters import MAEST, Cluster, Site

EXAMPLE = HERE.parent / "examples/triangle_wrong.py"


def large_report(count):
    rng = random.Random(0)
    tests = (
        RanTest(
            id=f"tests/unit/test_module_{n // 500}.py::TestThing::test_behaviour_{n}[case-{n % 7}]",
            outcome="failed" if rng.random() < 0.02 else "passed",
            seconds=rng.random() / 100,
            message="assert 1 == 2",
            reason="covers code that changed",
            position=position,
        )
        for n, position in enumerate(rng.sample(range(count), count))
    )
    return RunReport(job="0", tests=tuple(tests))


def large(browser, folder):
    for count in (5_000, 50_000, 500_000):
        report, row = large_report(count), {}
        for name in ("markdown", "sarif", "junit", "html"):
            start = time.monotonic()
            (file := folder / f"report.{name}").write_bytes(rendered(name, report, folder))
            row[f"{name} ms"] = round(1000 * (time.monotonic() - start))
        page, start = browser.new_page(), time.monotonic()
        page.goto(file.as_uri())
        page.locator(".long tbody tr").first.wait_for()
        page.screenshot()
        row |= {
            "opens ms": round(1000 * (time.monotonic() - start)),
            "MB": file.stat().st_size / 1e6,
        }
        show(f"{count:,} tests", row)
        page.close()


def through_the_page(browser, folder, screenshot):
    shutil.copy(EXAMPLE, folder)
    start = time.monotonic()
    subprocess.run([*MAEST, "test", EXAMPLE.name, "--budget", "2"], cwd=folder, capture_output=True)
    row = {"command": time.monotonic() - start}
    with Cluster(folder / "cluster") as cluster:
        site = Site(cluster.serve())
        page = browser.new_page(viewport={"width": 1180, "height": 900}, device_scale_factor=1.5)
        page.goto(site.link)
        page.get_by_label("Program").first.set_input_files(EXAMPLE)
        page.get_by_label("Seconds").fill("2")
        start = time.monotonic()
        page.get_by_role("button", name="Submit").click()
        page.get_by_role("article").first.wait_for()
        show("seconds for a budget of 2", row | {"page": time.monotonic() - start})
        if screenshot:
            page.screenshot(path=screenshot)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--screenshot", type=Path, help="where to put the README's picture")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as base, sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    large(chromium, Path(base))
    through_the_page(chromium, Path(base), options.screenshot)
