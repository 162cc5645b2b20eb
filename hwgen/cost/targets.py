"""The FPGA families that cores are measured on."""

import math
from dataclasses import dataclass, replace

# The switches that keep logic out of carry chains, wide multiplexers and shift registers.
_PLAIN = ("-nocarry", "-noccu2", "-noalu", "-nowidelut", "-nosrl")
# The LUTs in each of the cells that synthesis makes without them. Those with none only join LUTs.
_DEFAULT_CELLS = {"SRLC?(16|32)E": 1, "CCU2C": 2, "ALU": 1, r"(SB_)?CARRY\d?|MUXF\d|MUX2_LUT\d": 0}
# Half of a small core's synthesis for Xilinx goes on reading the rules for block RAMs, and cells
# that only a user can place. These are its steps without those.
_XILINX_WITHOUT_RAM = (
    "read_verilog -lib -specify -DTIMING=1 +/xilinx/cells_sim.v; hierarchy -check -top {top}; "
    "{synthesis} -run prepare:map_memory; {synthesis} -run map_ffram:check"
)


@dataclass(frozen=True)
class Target:
    """How Yosys maps to a family, and which of the resulting cells count as what.

    In `synthesis`, carry chains, wide multiplexers, shift registers and multipliers are off, so
    that no logic hides outside the LUT count. `luts` gives the LUTs in one cell, by a pattern for
    the cell's type. `slice` is the LUTs and flip-flops in the unit that the family's logic has.
    `router` is nextpnr's architecture and arguments, where there is an open router.
    `steps` is the script around `synthesis`, and `steps_without_ram` a quicker one, if any.
    """

    name: str
    lut_size: int
    synthesis: str
    luts: dict[str, int]
    flip_flops: str
    block_rams: dict[str, int]
    slice: tuple[int, int]
    free: str = ""
    router: tuple[str, ...] = ()
    steps: str = "{synthesis} -top {top}"
    steps_without_ram: str | None = None

    def script(self, top: str) -> str:
        """The Yosys commands that map module `top`."""
        return self.steps.format(synthesis=self.synthesis, top=top)

    @property
    def without_ram(self) -> Target:
        """The family for a design that has no use for block RAM. Its counts are the same."""
        return replace(self, steps=self.steps_without_ram or self.steps)

    @property
    def at_defaults(self) -> Target:
        """The family with synthesis left to use its carry chains, wide multiplexers and shift
        registers, which count as the LUTs that they take."""
        synthesis = " ".join(word for word in self.synthesis.split() if word not in _PLAIN)
        return replace(self, synthesis=synthesis, luts=self.luts | _DEFAULT_CELLS)

    def slices(self, luts: int, flip_flops: int) -> int:
        """The fewest slices that can hold so many cells."""
        return math.ceil(max(luts / self.slice[0], flip_flops / self.slice[1]))


def _xilinx(name: str, slice_luts: int) -> Target:
    return Target(
        name,
        6,
        f"synth_xilinx -family {name} -flatten -noiopad -noclkbuf"
        " -nocarry -nowidelut -nosrl -nodsp -nolutram",
        {r"LUT\d|INV": 1},
        "FD.*",
        {"RAMB18.*": 1, "RAMB36.*": 2},
        slice=(slice_luts, 2 * slice_luts),
        steps_without_ram=_XILINX_WITHOUT_RAM,
    )


TARGETS = {
    target.name: target
    for target in (
        _xilinx("xc7", 4),
        _xilinx("xcup", 8),
        Target(
            "ecp5",
            4,
            "synth_ecp5 -noccu2 -nodsp",
            {"LUT4": 1, "TRELLIS_DPR16X4": 6},
            "TRELLIS_FF",
            {"DP16KD|PDPW16KD": 1},
            slice=(2, 2),
            free="PFUMX|L6MUX21",  # they only join LUT4s that are counted
            router=("ecp5", "--85k", "--package", "CABGA381", "--speed", "8", "--out-of-context"),
        ),
        Target(
            "ice40",
            4,
            "synth_ice40 -nocarry",
            {"SB_LUT4": 1},
            "SB_DFF.*",
            {"SB_RAM40_4K.*": 1},
            slice=(1, 1),
            router=("ice40", "--hx8k", "--package", "ct256", "--pcf-allow-unconstrained"),
        ),
        Target(
            "gowin",
            4,
            "synth_gowin -nodsp -noalu -nowidelut -nolutram -noiopads",
            {r"LUT\d": 1},
            "DFF.*",
            {"S?DP(X9)?B?|SP(X9)?": 1},
            slice=(2, 2),
            free="GND|VCC",
        ),
        Target(
            "intel",
            6,
            "synth_intel_alm -family cyclonev -nolutram -nodsp -noiopad -noclkbuf",
            {r"MISTRAL_(ALUT\d|ALUT_ARITH|NOT)": 1},
            "MISTRAL_FF",
            {"MISTRAL_M10K": 1},
            slice=(2, 4),
        ),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise ValueError(f"the target must be one of {', '.join(TARGETS)}, not {name!r}")
    return TARGETS[name]


def check_router(target: Target) -> None:
    if not target.router:
        routed = " or ".join(name for name, other in TARGETS.items() if other.router)
        raise ValueError(f"{target.name} has no open router: timing needs a `target` of {routed}")
