"""Installs maest from a wheel and from a git URL, and runs one job from each.

The job runs outside the checkout, against a package in another virtual environment.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from generation import HERE, environment_with, measure, score, show

PACKAGE, MODULE = "semver==3.1.1", "semver.version"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--core", type=int, default=0)
    options = parser.parse_args()
    python = environment_with({"pytest", "coverage", PACKAGE})
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        build = [
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "-q",
            "--no-deps",
            "-w",
            scratch,
            HERE.parent,
        ]
        subprocess.run(build, check=True)
        sources = {"wheel": next(scratch.glob("*.whl")), "git": f"git+{HERE.parent.as_uri()}"}
        for label, source in sources.items():
            tools, project = scratch / label / "bin", scratch / f"{label}-project"
            subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
            subprocess.run([tools / "pip", "install", "-q", source], check=True)
            project.mkdir()
            command = [tools / "maest", "test", MODULE, "--python", python, "--out", "out"]
            row = measure([*command, "--budget", str(options.budget)], project, options.core, 120)
            show(f"maest from {label}: {MODULE}", score(python, MODULE, project) | row)


if __name__ == "__main__":
    main()
