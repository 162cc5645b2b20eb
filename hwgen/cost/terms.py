"""What can be counted in a tree, without mapping it, that tells its size in LUTs."""

from collections import Counter

from treegate.hwgen.logic.decisions import what_paths_settle
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.tree import LEAF

# A comparison of this few bits fits into its multiplexer's LUT. Bits past the second number are
# mostly leading zeros, and a feature's comparators share the tests for those.
_FREE_BITS, _OWN_BITS = 3, 7
# The first few tests share their LUTs with the comparators more than later ones can.
_FIRST_TESTS = 20

# A feature, a bound and two children. A child is a node, or for a leaf the complement of its class.
_Test = tuple[int, int, int, int]


def count_terms(model: IntegerModel) -> list[dict[str, float]]:
    """For each feature, the count of every term that `coefficients.json` has a price for."""
    open_bits, _ = what_paths_settle(model)
    tests = _distinct_tests(model)
    per_feature = Counter(feature for feature, *_ in tests)
    forks = Counter(feature for feature, _, left, right in tests if min(left, right) >= 0)
    comparators: list[dict[int, int]] = [{} for _ in model.inputs]
    for (feature, bound, _, _), node in tests.items():
        comparators[feature][bound] = max(comparators[feature].get(bound, 0), open_bits[node])
    terms = []
    for feature, source in enumerate(model.inputs):
        own = per_feature[feature]
        terms.append(
            {
                "tests": own,
                "test_class_bits": own * (model.class_width - 1),
                # A bushy tree packs into LUTs worse than a chain. Usually a third of tests fork.
                "extra_forks": forks[feature] - own / 3,
                "first_tests": own * _FIRST_TESTS / max(len(tests), _FIRST_TESTS),
                **_comparator_terms(comparators[feature], *source.levels),
            }
        )
    return terms


def _distinct_tests(model: IntegerModel) -> dict[_Test, int]:
    """A node for each test that is left when equal subtrees are merged."""
    tests: dict[_Test, int] = {}
    same = [~verdict for verdict in model.verdict]
    for node in reversed(range(len(same))):
        if model.left[node] != LEAF:
            left, right = same[model.left[node]], same[model.right[node]]
            test = model.feature[node], model.bound[node], left, right
            same[node] = left if left == right else tests.setdefault(test, node)
    return tests


def _comparator_terms(open_bits: dict[int, int], lowest: int, highest: int) -> dict[str, float]:
    """One port's comparators, given for each bound the low bits that the paths leave in doubt."""
    paid = wide = significant = read = 0
    # Comparators share the parts in which their constants begin alike or end alike.
    lengths: set[int] = set()
    beginnings: set[tuple[int, int]] = set()
    endings: set[tuple[int, int]] = set()
    for bound, in_doubt in open_bits.items():
        if not lowest <= bound < highest:  # it only tests the missing flag
            continue
        limit = bound + 1 - lowest
        ignored = (limit & -limit).bit_length() - 1
        bits = range(ignored, min(in_doubt, limit.bit_length()))
        paid += max(min(in_doubt - ignored, _OWN_BITS) - _FREE_BITS, 0)
        wide += in_doubt - ignored >= _OWN_BITS
        significant += len(bits)
        read |= (1 << in_doubt) - 1 >> ignored << ignored
        lengths.add(limit.bit_length())
        beginnings.update((bit, limit >> bit) for bit in bits)
        endings.update((bit, limit % (2 << bit)) for bit in bits)
    return {
        "comparators": len(open_bits),
        "comparator_bits": paid,
        "wide_comparators": wide,
        "significant_bits": significant,
        "constant_lengths": len(lengths),
        "constant_beginnings": len(beginnings),
        "constant_endings": len(endings),
        "port_bits": read.bit_count(),
        "ports": bool(read),
    }
