"""The capabilities by which the built-in roles find each other."""

from typing import get_args

from ..ontology.capabilities import Artefact, Capability, Environment, Software
from ..ontology.program import Language

PLANNING = Capability.of("test_planning")
DYNAMIC_TESTING = Capability.of("dynamic_testing")
SUITE_SELECTION = Capability.of("test_suite_selection")
CASE_GENERATION = Capability.of("test_case_generation", language="python")
ANY_CASE_GENERATION = CASE_GENERATION.for_languages(*get_args(Language))
EXECUTION = Capability.of("test_execution", language="python")
ORACLE = Capability.of("test_oracle_creation", method="documentation")
# By the name that a finding carries.
ORACLES = {
    name: Capability.of("test_oracle_creation", method=method)
    for method, names in {
        "specification_based": "specification contradiction",
        "differential_testing": "differential",
        "laws": "law termination performance reliability",
        "implicit_oracle": "unintended_exception robustness memory undefined_behaviour assertion",
    }.items()
    for name in names.split()
}
STATIC_TESTING = Capability.of("static_testing", method="static_coordination")
ANOMALIES, INSPECTION, SYMBOLIC = (
    Capability.of("static_testing", method=method, language="python")
    for method in ("anomaly_analysis", "code_inspection", "symbolic_evaluation")
)
VALIDATION = Capability.of("test_result_verification")
REPORTING = Capability.of("test_report_generation")

REGRESSION_PLANNING = Capability.of("test_planning", context="regression_test")
PRIORITIZATION = Capability.of("test_prioritization", context="regression_test")
FAULT_PRONENESS = Capability.of("fault_proneness_prediction", context="regression_test")
FAULT_REVEALING = Capability.of("fault_revealing_prediction", context="regression_test")
MUTATION_PLANNING = Capability.of("test_planning", context="system_test", method="mutation_testing")
MUTATION = Capability.of(
    "test_case_generation",
    context="regression_test",
    method="mutation_testing",
    language="python",
    outputs=(Artefact(type="object_under_test"),),
)
SUITE_EXECUTION = Capability.of("test_execution", context="regression_test", language="python")

# A user's own tests take as long as they take.
NO_LIMIT = 1e9
# Beyond a task's own time: how long until it counts as lost. Workers have tighter limits.
PATIENCE_SECONDS = 3600.0

# The role of a module agent that runs where the code lives.
PRIVATE_MODULES = "private-modules"


def searching_by(method: str) -> Capability:
    """Of a built-in tester. Unlike an add-on, it runs its cases and is trusted on coverage."""
    outputs = Artefact(type="test_suite", format="list"), Artefact(type="coverage_measurement")
    return Capability.of("test_case_generation", method=method, language="python", outputs=outputs)


SEARCHING = searching_by("method")
KILLING = "mutation_testing"


def proneness_of(project: str) -> Capability:
    return FAULT_PRONENESS.within(
        Environment(software=(Software(type="project", product=project),))
    )
