"""The anomalies that ruff finds. The project's own ruff settings are not read."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator

from ruff.__main__ import find_ruff_bin

_KINDS = {
    "F821": "undefined_name",
    "F841": "unused_value",
    **dict.fromkeys(["F631", "F632", "F634", "B015"], "suspect_condition"),
    **dict.fromkeys(
        ["F501", "F502", "F503", "F505", "F506", "F507", "F509", "F521", "F524"], "bad_format"
    ),
    "F601": "repeated_key",
    "F811": "redefinition",
    **dict.fromkeys(["F901", "B016"], "bad_raise"),
}
_FILES_AT_ONCE = 500


def lint(files: list[str]) -> Iterator[tuple[str, int, str, str]]:
    """Each with its file, line, kind and message."""
    for start in range(0, len(files), _FILES_AT_ONCE):
        command = [find_ruff_bin(), "check", "--isolated", "--no-cache", "--exit-zero", "--no-fix"]
        command += [
            "--target-version=py313",
            "--output-format=json",
            # A notebook defines these.
            "--config=builtins=['get_ipython', '__IPYTHON__']",
            f"--select={','.join(_KINDS)}",
        ]
        # A plain environment, as RUFF_OUTPUT_FILE would have it write elsewhere.
        found = subprocess.run(
            [*command, "--", *files[start : start + _FILES_AT_ONCE]],
            capture_output=True,
            check=True,
            env={},
        )
        for entry in json.loads(found.stdout):
            if entry["code"] in _KINDS:
                message = entry["message"].partition(". Consider")[0]
                yield entry["filename"], entry["location"]["row"], _KINDS[entry["code"]], message
