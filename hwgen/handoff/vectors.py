"""Golden vectors: flows with their verdicts, as text that `$readmemh` reads."""

import re

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.interface import Interface


def write_vectors(
    interface: Interface, words: NDArray[np.uint64], verdicts: NDArray[np.intp]
) -> str:
    """A line for each flow's port words and its verdict."""
    lines = ["// Golden vectors, one flow a line: s_axis_tdata, an underscore, m_axis_tdata."]
    for flow, verdict in zip(hexadecimal(interface, words), verdicts.tolist(), strict=True):
        lines.append(f"{flow}_{verdict:0{interface.verdict_width // 4}x}")
    return "\n".join([*lines, ""])


def read_vectors(interface: Interface, text: str) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
    """The port words and the verdicts in a file that `write_vectors` wrote, or a user added to."""
    digits = interface.flow_width // 4, interface.verdict_width // 4
    pattern = re.compile("([0-9a-f]{{{}}})_([0-9a-f]{{{}}})".format(*digits), re.IGNORECASE)
    words, verdicts = [], []
    for number, line in enumerate(text.splitlines(), 1):
        if not (line := line.partition("//")[0].strip()):
            continue
        if not (vector := pattern.fullmatch(line)):
            raise ValueError(
                f"line {number} is not {digits[0]} hex digits, an underscore and {digits[1]} more"
            )
        words.append(unpack(interface, int(vector[1], 16)))
        verdicts.append(int(vector[2], 16))
    if not words:
        raise ValueError("it holds no vectors")
    return np.array(words, dtype=np.uint64), np.array(verdicts, dtype=np.intp)


def hexadecimal(interface: Interface, words: NDArray[np.uint64]) -> list[str]:
    """Each flow's `s_axis_tdata`."""
    return [flow[::-1].tobytes().hex() for flow in interface.pack(words)]


def unpack(interface: Interface, tdata: int) -> list[int]:
    """The word on each port when `s_axis_tdata` has a value."""
    return [(tdata >> field.offset) % (1 << field.width) for field in interface.fields]
