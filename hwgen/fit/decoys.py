"""Made-up benign rows that draw a tree's attack regions tight.

New benign flows raise false alarms where an attack's leaf reaches far past the attack's own flows,
into space that no training flow visits. A *decoy* is a benign row with one feature taken from
another benign row. Many light decoys put a small price on that empty space. They only steer the
search: no rate is ever measured on them.
"""

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.fit.binning import Binning

_DECOYS_PER_ROW, _MOST_DECOYS = 3, 20_000


def make_decoys(
    binning: Binning, benign_rows: NDArray[np.intp], random: np.random.Generator
) -> NDArray[np.int32]:
    """The bins of decoys that are made from these rows of the binning."""
    bins = binning.problem.bins
    count = min(_DECOYS_PER_ROW * len(benign_rows), _MOST_DECOYS)
    bases, donors = random.choice(benign_rows, (2, count))
    feature_of_column = binning.feature[binning.problem.first[:-1]]
    swapped = random.integers(feature_of_column.max() + 1, size=(count, 1)) == feature_of_column
    return np.asarray(np.where(swapped, bins[donors], bins[bases]))
