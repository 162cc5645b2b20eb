"""Counting a design's cells with Yosys."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from treegate.hwgen.cost.targets import Target
from treegate.hwgen.host.cache import cached_result
from treegate.hwgen.host.tools import ToolError, run_yowasp, tool_version, workspace

SECONDS = 4 * 3600


@dataclass(frozen=True)
class Area:
    """`luts` are of the target's size, and `block_rams` its smallest blocks."""

    luts: int
    flip_flops: int
    block_rams: int


def count_cells(verilog: str, top: str, target: Target, black_box: str = "") -> Area:
    """The area of module `top`, less that of the module in the Verilog text `black_box`."""
    script = "read_verilog -lib box.v; " if black_box else ""
    script += f"read_verilog core.v; {target.script(top)}; tee -q -o stat.json stat -json"

    files = {"core.v": verilog, "box.v": black_box}

    def synthesize() -> Any:
        with workspace(files) as folder:
            run_yowasp("yosys", ["-q", "-p", script], folder, SECONDS)
            return json.loads((folder / "stat.json").read_text())["design"]["num_cells_by_type"]

    key = files, script, tool_version("yosys")
    cells: dict[str, int] = cached_result("results", key, synthesize, dict[str, int])

    def total(sizes: Mapping[str, int]) -> int:
        found = [(c, size) for c in cells for p, size in sizes.items() if re.fullmatch(p, c)]
        return sum(cells.pop(cell) * size for cell, size in found)

    area = Area(total(target.luts), total({target.flip_flops: 1}), total(target.block_rams))
    total({target.free: 0, r"\$scopeinfo": 0} | ({f"{top}_core": 0} if black_box else {}))
    if cells:
        raise ToolError(f"Yosys made cells that the count would miss: {', '.join(cells)}")
    return area
