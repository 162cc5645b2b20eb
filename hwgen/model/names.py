"""Users' column names as identifiers that are legal and distinct in Verilog, VHDL, C and C++."""

import re
from collections.abc import Iterable

from treegate.hwgen.model.registers import BUS

# A class, as the flows or the model name it.
type Label = str | int | float | bool

_KEYWORDS = """
    accept_on alias alignas alignof always always_comb always_ff always_latch and and_eq asm assert
    assign assume auto automatic before begin bind bins binsof bit bitand bitor bool break buf
    bufif0 bufif1 byte case casex casez catch cell chandle char checker class clocking cmos compl
    concept config const const_cast constexpr constraint context continue cover covergroup
    coverpoint cross deassign decltype default defparam delete design disable dist do double
    dynamic_cast edge else end endcase endchecker endclass endclocking endconfig endfunction
    endgenerate endgroup endinterface endmodule endpackage endprimitive endprogram endproperty
    endsequence endspecify endtable endtask enum errno event eventually expect explicit export
    extends extern false final first_match float for force foreach forever fork forkjoin friend
    function generate genvar global goto highz0 highz1 if iff ifnone ignore_bins illegal_bins
    implements implies import incdir include initial inline inout input inside instance int integer
    interconnect interface intersect join join_any join_none large let liblist library linux local
    localparam logic long longint macromodule mailbox matches medium modport module mutable
    namespace nand negedge nettype new nexttime nmos noexcept nor noshowcancelled not not_eq notif0
    notif1 null nullptr operator or or_eq output package packed parameter pmos posedge primitive
    priority private process program property protected public pull0 pull1 pulldown pullup
    pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real
    realtime ref reg register reinterpret_cast reject_on release repeat requires restrict return
    rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with
    scalared semaphore sequence short shortint shortreal showcancelled signed sizeof small soft
    solve specify specparam static static_assert static_cast stderr stdin stdout string strong
    strong0 strong1 struct super supply0 supply1 switch sync_accept_on sync_reject_on table tagged
    task template this thread_local throughout throw time timeprecision timeunit tran tranif0
    tranif1 tri tri0 tri1 triand trior trireg true try type typedef typeid typename typeof union
    unique unique0 unix unsigned until until_with untyped use using uwire var vectored virtual void
    volatile wait wait_order wand weak weak0 weak1 while wildcard wire with within wone wor wreal
    xnor xor xor_eq
"""
# The core's own ports, and members of the classes that Amaranth and Verilator give it.
_TAKEN = """
    clk rst in_valid out_valid out_class out_generation elaborate metadata signature
    eval eval_step eval_end_step name rootp threads trace contextp
"""
RESERVED = frozenset([*(_KEYWORDS + _TAKEN).split(), *BUS])
# A VHDL design must name each port to use the core. Stored bundles may have ports of these names.
_VHDL = """
    abs access after all architecture array assume_guarantee attribute block body buffer bus
    component configuration constant disconnect downto elsif entity exit fairness file generic
    group guarded impure in inertial is label linkage literal loop map mod next of on open others
    out port postponed procedure range record reject rem report restrict_guarantee rol ror select
    severity shared signal sla sll sra srl subtype then to transport unaffected units variable
    view vmode vpkg vprop vunit when
"""
_AVOIDED = RESERVED | set(_VHDL.split())
_LONGEST = 48
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


def identifiers(names: Iterable[str]) -> list[str]:
    """A lower-case identifier for each name, in order."""
    chosen: dict[str, None] = {}
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower())[:_LONGEST].strip("_")
        if not stem[:1].isalpha() or stem in _AVOIDED or stem.endswith("_t"):
            stem = f"f_{stem}_in".replace("__", "_")
        candidate, number = stem, 1
        while candidate in chosen:
            number += 1
            candidate = f"{stem}_{number}"
        chosen[candidate] = None
    return list(chosen)


def class_constants(labels: Iterable[object]) -> list[str]:
    """A constant's name for each class, such as `CLASS_BENIGN`, for Verilog and C."""
    words = (re.sub(r"[^A-Za-z0-9]+", " ", str(label)).strip() for label in labels)
    names = identifiers(f"class {word or code}" for code, word in enumerate(words))
    return [name.removeprefix("f_").upper() for name in names]


def check_identifier(name: str, role: str) -> None:
    """Refuse a name that cannot stand as it is in Verilog, in C and as a file name."""
    if not _IDENTIFIER.fullmatch(name) or "__" in name or name in RESERVED:
        raise ValueError(
            f"{role} must be a letter followed by up to 63 letters, digits or single underscores, "
            f"and no Verilog or C keyword, not {name!r}"
        )
