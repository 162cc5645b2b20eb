import re

import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cores
from treegate.hwgen.compile import compile_model
from treegate.hwgen.gateware.statements import parse
from treegate.hwgen.model.names import class_constants
from treegate.hwgen.model.quantize import Column


def test_a_reviewer_finds_stages_ports_and_classes():
    design = cores.mixed()
    stages = re.findall(r"// Stage (\d+):", design.core)
    assert stages == [str(stage + 1) for stage in range(design.interface.latency)]
    assert '// "reg": int8, -128 to 127\n  input wire signed [7:0] f_reg_in,' in design.core
    assert "localparam [1:0] CLASS_SCAN = 2'd2;" in design.core
    assert '//   [7:0] "reg"' in design.wrapper and "// Verdicts wait in a ring" in design.wrapper
    assert not re.search(r"\b_\d+_\b", design.core + design.wrapper)


def test_a_users_text_stays_inside_its_comment():
    text = "x\n`include */ \\"
    model = DecisionTreeClassifier().fit([[0], [1]], [text, "y"])
    design = compile_model(model, [Column(text, "integer", 0, 1)])
    assert design.core.count('// "x??include ?/ ?"') == 2


def test_every_class_gets_its_own_constant():
    labels = ["DoS", "dos", 1, "攻撃", "a-b"]
    assert class_constants(labels) == [
        "CLASS_DOS",
        "CLASS_DOS_2",
        "CLASS_1",
        "CLASS_3",
        "CLASS_A_B",
    ]


@pytest.mark.parametrize(
    ("value", "reader", "width", "expected"),
    [
        ("a & b", "_0_ | b", 4, ["(a & b) | b"]),
        ("a + b", "_0_", 4, ["a + b"]),
        # Folded, each of these would gain a bit that the wire does not have.
        ("a + b", "_0_", 5, ["a + b", "y_term1"]),
        ("~ a", "_0_ | c", 5, ["~a", "y_term1 | c"]),
        ("~ a", "_0_ == c", 1, ["~a", "y_term1 == c"]),
        ("a & b", "_0_[1]", 1, ["a & b", "y_term1[1]"]),
    ],
)
def test_a_numbered_wire_is_folded_only_where_that_is_exact(value, reader, width, expected):
    body = f"  wire [3:0] _0_;\n  assign _0_ = {value};\n  assign y = {reader};\n"
    _, statements = parse(body, {"a": 4, "b": 4, "c": 5, "y": width})
    assert [statement.value for statement in statements] == expected


def test_a_ports_bits_are_compared_in_their_own_order():
    core = cores.stairs().core
    assert "wire bytes_gt_1023 = bytes[15:10] >= 6'h01;" in core
    assert "wire ttl_gt_99 = ttl[7:2] >= 6'h19;" in core
