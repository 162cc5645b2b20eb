"""Checking the files that users build on, as they stand in a bundle: header and data sheet."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.handoff.detector import detector_facts, script_name
from treegate.hwgen.handoff.files import NEVER_OUTPUT, data_sheet_tables, file_names
from treegate.hwgen.handoff.templating import render
from treegate.hwgen.handoff.text import c_string
from treegate.hwgen.host.cache import file_digest
from treegate.hwgen.host.tools import workspace
from treegate.hwgen.meter.gateware.verilog import detector_name
from treegate.hwgen.model.registers import Register, Status
from treegate.sim.builds import DesignFaultError, run_design
from treegate.sim.checks import Check, Flows, compare
from treegate.sim.toolchain import Icarus, Verilator

_NEEDED = ("data_sheet", "header", "bench", "vectors")
_HEADER_TEST = "header_equals_model"


def check_handoff(
    bundle: Bundle, flows: Flows, tools: Sequence[Icarus | Verilator], timeout: float
) -> list[Check]:
    """The data sheet must describe the manifest's ports, and the header must equal the model."""
    interface = bundle.design.interface
    names = file_names(interface.name)
    needed = [names[job] for job in _NEEDED]
    if bundle.design.detector:
        needed += [f"{detector_name(interface)}_tb.v", script_name(interface)]
    if missing := [name for name in needed if not (bundle.folder / name).is_file()]:
        return [Check("files", "all_present", fault=f"the bundle has no {', '.join(missing)}")]
    sheet, header = bundle.folder / names["data_sheet"], bundle.folder / names["header"]
    compilers: list[str | Path] = [
        *filter(None, map(shutil.which, ("cc", "gcc", "clang"))),
        *(tool.compiler for tool in tools if isinstance(tool, Verilator)),
    ]
    if compilers:
        header_check = _run_header(bundle.design, header, flows, Path(compilers[0]), timeout)
    elif file_digest(header) == bundle.digests.get(header.name):
        header_check = Check("files", "header_is_unchanged")
    else:
        fault = f"{header.name} has changed, and there is no C compiler to check it with"
        header_check = Check("files", "header_is_unchanged", fault=fault)
    return [_check_data_sheet(bundle.design, sheet), header_check]


def _check_data_sheet(design: Design, path: Path) -> Check:
    """Each row of `data_sheet_tables`, in order. Columns may be added."""
    found = _rows(path.read_text(encoding="utf-8", errors="replace"))
    for row in _rows(data_sheet_tables(design)):
        if not any(other.startswith(row) for other in found):
            fault = f"{path.name} and the manifest disagree: the row {row} is not there"
            return Check("files", "data_sheet_equals_manifest", fault=fault)
    return Check("files", "data_sheet_equals_manifest")


def _rows(markdown: str) -> Iterator[str]:
    for line in markdown.replace(NEVER_OUTPUT, "").splitlines():
        if line.startswith(("|", "### ")) and line.strip("|-: "):
            yield re.sub(r"\s*\|\s*", "|", line)


def _run_header(
    design: Design, header: Path, flows: Flows, compiler: Path, timeout: float
) -> Check:
    """Compile the header, and give it the flows' raw values."""
    interface = design.interface
    flows = Flows.of_rows(design, _with_raw_values(design, flows.rows))
    main = render(
        "treegate.sim",
        "header_main.c",
        it=interface,
        string=c_string,
        constants=design.class_constants,
        detector=detector_facts(design),
        model_registers=Register,
        swapped=Status.SWAPPED.value,
    )
    with workspace({"main.c": main}) as folder:
        shutil.copy(header, folder)
        flows.rows.tofile(folder / "rows.bin")
        try:
            run_design([compiler, "-xc", "-std=c99", "main.c"], folder, timeout, os.environ)
            run_design([folder / "a.out"], folder, timeout, os.environ)
        except DesignFaultError as fault:
            return Check("c", _HEADER_TEST, fault=f"{header.name}: {fault}")
        answer = [("verdict", np.int32), ("tdata", np.uint8, (interface.flow_width // 8,))]
        answers = np.fromfile(folder / "answers.bin", dtype=answer)
    if not np.array_equal(answers["tdata"], interface.pack(flows.words)):
        fault_text = f"{header.name} does not pack flows as the manifest says"
        return Check("c", _HEADER_TEST, fault=fault_text)
    if not np.isin(answers["verdict"], range(len(interface.classes))).all():
        return Check("c", _HEADER_TEST, fault=f"{header.name} gives a code that is no class")
    return compare("c", _HEADER_TEST, flows, answers["verdict"])


def _with_raw_values(design: Design, rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """The rows within what C's raw values can express, and further rows with every category."""
    inputs = design.interface.inputs
    most_codes = max(len(port.categories) for port in inputs) + 1
    every_code = np.resize(rows, (most_codes, len(inputs)))
    highest = np.full(len(inputs), np.inf)
    for column, port in enumerate(inputs):
        if port.is_text:
            every_code[:, column], highest[column] = np.arange(most_codes), len(port.categories)
        elif port.values == "integer":  # the top of a wide port rounds up, past C's type
            highest[column] = np.floor(np.nextafter(float(port.ends[1] + 1), 0))
    return np.asarray(np.minimum(np.concatenate([rows, every_code]), highest))
