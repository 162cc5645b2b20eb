"""What a verification found: as values, as text for the terminal, and as files for a CI job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from treegate.hwgen.handoff.text import printable
from treegate.hwgen.model.names import Label
from treegate.records import Record
from treegate.sim.checks import Check
from treegate.sim.directed import Coverage

Value = int | float | str | None

_SHOWN_MISMATCHES = 3
_SHOWN_TESTS = 40


@dataclass(frozen=True)
class Mismatch:
    """A flow on which `tool` found another verdict than the model's.

    `flow` holds raw values by feature, `ports` the words that were driven, and `path` the tests
    that lead the model to `expected`.
    """

    tool: str
    flow: dict[str, Value]
    ports: dict[str, int]
    expected: Label
    given: Label
    path: tuple[str, ...]

    def lines(self) -> list[str]:
        tests = list(self.path)
        if len(tests) > _SHOWN_TESTS:
            tests[_SHOWN_TESTS // 2 : -_SHOWN_TESTS // 2] = ["..."]
        other = {"golden": "vectors", "c": "C header"}.get(self.tool, "Verilog")
        return [
            f"Mismatch ({self.tool}): the model gives {self.expected}, the {other} {self.given}",
            f"  flow: {flow_text(self.flow)}",
            f"  path: {', '.join(tests) or 'the tree is one leaf'}",
        ]


@dataclass(frozen=True)
class Verification(Record):
    """`flows` are the data's, or without data the `directed_flows`, golden vectors included.

    `mismatches` counts wrong verdicts, counterexamples and faults, so it is 0 only on a pass.
    `examples` are the first flows that failed, and `failures` the folder where they were saved.
    `frames` is None without a detector, and else counts the captured frames that went through it.
    """

    flows: int
    mismatches: int
    directed_flows: int
    coverage: Coverage
    checks: tuple[Check, ...]
    examples: tuple[Mismatch, ...] = ()
    failures: Path | None = None
    frames: int | None = None

    @property
    def passed(self) -> bool:
        """Whether every check held."""
        return self.mismatches == 0

    @property
    def proved(self) -> bool:
        """Whether the proofs were run, and held."""
        proofs = [check.passed for check in self.checks if check.tool == "formal"]
        return bool(proofs) and all(proofs)

    def shown(self) -> dict[str, Any]:
        fields = ("tool", "test", "passed", "flows", "wrong", "fault")
        return {
            "passed": self.passed,
            "flows": self.flows,
            "mismatches": self.mismatches,
            "directed_flows": self.directed_flows,
            "coverage": self.coverage,
            "proved": self.proved,
            "checks": [{name: getattr(check, name) for name in fields} for check in self.checks],
            "examples": self.examples,
            "failures": self.failures,
            **({} if self.frames is None else {"frames": self.frames}),
        }

    def lines(self) -> list[str]:
        """The summary that the command prints."""
        hit = self.coverage
        verdict = "Passed" if self.passed else "FAILED"
        lines = [
            f"{verdict}: {self.flows:,} flows, {self.mismatches:,} mismatch"
            + "es" * (self.mismatches != 1),
            f"{self.directed_flows:,} directed flows reach {hit.leaves_hit:,} of {hit.leaves:,} "
            f"leaves, and both sides of {hit.thresholds_hit:,} of {hit.thresholds:,} thresholds",
        ]
        if self.frames:
            lines.append(f"{self.frames:,} captured frames went through the detector")
        for tool in dict.fromkeys(check.tool for check in self.checks):
            checks = [check for check in self.checks if check.tool == tool]
            if passed := [check.test.replace("_", " ") for check in checks if check.passed]:
                lines.append(f"{tool} passed: {', '.join(passed)}")
            lines += [
                f"{tool} FAILED {check.test.replace('_', ' ')}: {_cause(check)}"
                for check in checks
                if not check.passed
            ]
        for mismatch in self.examples[:_SHOWN_MISMATCHES]:
            lines += mismatch.lines()
        if self.failures:
            lines.append(f"What failed is saved in {self.failures}")
        return [printable(line) for line in lines]

    def junit(self, name: str) -> bytes:
        """JUnit XML: a test case for each check, in a suite called `name`."""
        failed = sum(not check.passed for check in self.checks)
        counts = {"tests": str(len(self.checks)), "failures": str(failed), "errors": "0"}
        root = ElementTree.Element("testsuites", counts)
        suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
        for check in self.checks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=f"{name}.{check.tool}", name=check.test
            )
            if not check.passed:
                failure = ElementTree.SubElement(case, "failure", message=printable(_cause(check)))
                failure.text = "\n".join(self.lines())
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def flow_text(flow: dict[str, Value]) -> str:
    """A flow's raw values on one line, as in `ttl=64, service=missing`."""
    return ", ".join(f"{name}={'missing' if v is None else v}" for name, v in flow.items())


def _cause(check: Check) -> str:
    if check.tool == "formal" and check.wrong:
        return "there is a counterexample"
    wrong = f"{check.wrong:,} of {check.flows:,} verdicts are wrong" if check.wrong else None
    return "; ".join(filter(None, [check.fault, wrong]))
