"""The smallest useful tester: awkward dates, for any function that seems to read one."""

from maest import Capability, Case, Tester

DATES = ["2024-02-29", "2023-02-29", "1900-02-29", "2000-02-29", "9999-12-31"]


class LeapDays(Tester):
    capability = Capability(
        activity="test_case_generation", method="error_guessing", language="python"
    )

    def generate(self, unit):
        required = [parameter for parameter in unit.parameters if not parameter.default]
        if "date" in unit.qualname.lower() and len(required) == 1:
            for date in DATES:
                yield Case(unit, date)
