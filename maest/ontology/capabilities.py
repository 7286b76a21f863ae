"""The MAEST paper's concepts: context, activity, method, artefact, environment and capability."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, StringConstraints, model_validator

from .model import Model

# Each term, under the more general term that subsumes it.
_TAXONOMY = {
    "testing": "unit_test integration_test system_test regression_test",
    "activity": "test_planning dynamic_testing static_testing test_case_generation"
    " test_suite_selection test_prioritization test_execution test_oracle_creation"
    " test_result_verification test_coverage_measurement test_report_generation"
    " fault_proneness_prediction fault_revealing_prediction",
    "method": "structural functional fault_based error_based non_functional static_analysis"
    " oracle_based",
    "structural": "control_flow data_flow",
    "control_flow": "statement_coverage branch_coverage path_coverage",
    "data_flow": "def_use_coverage",
    "functional": "random_testing equivalence_partitioning property_testing",
    "non_functional": "robustness_testing performance_testing reliability_testing",
    "static_analysis": "static_coordination anomaly_analysis code_inspection symbolic_evaluation",
    "oracle_based": "documentation specification_based differential_testing laws implicit_oracle",
    "equivalence_partitioning": "boundary_values",
    "fault_based": "mutation_testing",
    "error_based": "error_guessing",
    "artefact": "object_under_test specification test_plan test_suite test_script test_result",
    "test_result": "error_report coverage_measurement",
}
_PARENT = {child: parent for parent, children in _TAXONOMY.items() for child in children.split()}


def subsumes(general: str, specific: str) -> bool:
    return general == specific or (specific in _PARENT and subsumes(general, _PARENT[specific]))


def _term_under(root: str) -> AfterValidator:
    def known(term: str) -> str:
        if not subsumes(root, term):
            options = ", ".join(other for other in _PARENT if subsumes(root, other))
            raise ValueError(f"{term!r} is none of: {options}")
        return term

    return AfterValidator(known)


_Term = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=100)]
Context = Annotated[_Term, _term_under("testing")]
Activity = Annotated[_Term, _term_under("activity")]
Method = Annotated[_Term, _term_under("method")]


class Artefact(Model):
    type: Annotated[_Term, _term_under("artefact")]
    format: _Term | None = None

    def covers(self, other: Artefact) -> bool:
        return subsumes(self.type, other.type) and self.format in (None, other.format)


_PYTHON = Artefact(type="object_under_test", format="python")


class Hardware(Model):
    category: _Term
    manufacturer: _Term | None = None
    model: _Term | None = None


class Software(Model):
    type: _Term
    product: _Term | None = None
    version: _Term | None = None


class Environment(Model):
    hardware: tuple[Hardware, ...] = ()
    software: tuple[Software, ...] = ()

    def provides(self, needed: Environment) -> bool:
        """Each needed part is here, in every field that it states. An offer of `*` is of any."""
        offered = [part.model_dump() for part in (*self.hardware, *self.software)]
        wanted = [
            part.model_dump(exclude_none=True) for part in (*needed.hardware, *needed.software)
        ]
        return all(
            any(all(offer.get(f) in (value, "*") for f, value in part.items()) for offer in offered)
            for part in wanted
        )


class Capability(Model):
    """What an agent can do, or what a task needs done.

    `language="python"` is short for an input that is an object under test in that format.
    """

    kind: Literal["capability"] = "capability"
    context: Context = "unit_test"
    activity: Activity
    method: Method = "method"
    environment: Environment = Environment()
    inputs: tuple[Artefact, ...] = ()
    outputs: tuple[Artefact, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _expand_language(cls, data: Any) -> Any:
        if isinstance(data, dict) and "language" in data:
            data = dict(data)
            source = {"type": "object_under_test", "format": data.pop("language")}
            data["inputs"] = [source, *data.get("inputs", ())]
        return data

    @classmethod
    def of(cls, activity: str, **fields: Any) -> Capability:
        return cls.model_validate({"activity": activity, **fields})

    def within(self, environment: Environment) -> Capability:
        return self.model_copy(update={"environment": environment})

    def for_languages(self, *languages: str) -> Capability:
        """In place of Python. As a need, it is met by an agent for any of them."""
        if _PYTHON not in self.inputs or languages == ("python",):
            return self
        own = (Artefact(type=_PYTHON.type, format=language) for language in languages)
        return self.model_copy(update={"inputs": (*own, *(a for a in self.inputs if a != _PYTHON))})

    def satisfies(self, need: Capability) -> bool:
        """An agent for path coverage can take a task that asks for any structural method."""
        return (
            (subsumes(self.context, need.context) or subsumes(need.context, self.context))
            and subsumes(need.activity, self.activity)
            and subsumes(need.method, self.method)
            and self.environment.provides(need.environment)
            and all(any(mine.covers(given) for given in need.inputs) for mine in self.inputs)
            and all(any(wanted.covers(mine) for mine in self.outputs) for wanted in need.outputs)
        )

    def __str__(self) -> str:
        method = f" by {self.method}" if self.method != "method" else ""
        formats = "".join(f" for {given.format}" for given in self.inputs if given.format)
        parts = (" ".join(filter(None, vars(part).values())) for part in self.environment.software)
        software = f" with {', '.join(parts)}" if self.environment.software else ""
        return f"{self.activity}{method}{formats}{software}"
