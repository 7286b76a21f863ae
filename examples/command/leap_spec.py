"""What leap.js should print."""

import calendar

COMMANDS = {
    "leap": {
        "command": ["node", "leap.js", "{year}"],
        "parameters": {"year": range(1600, 2401)},
        "stdout": lambda year: "leap" if calendar.isleap(year) else "common",
        "examples": [{"year": 2024, "stdout": "leap"}],
    },
}
