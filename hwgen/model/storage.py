"""Models as skops files, which load without running code."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import skops.io

# What fitted trees and ensembles hold beyond the types that skops trusts by itself.
TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
]
MAX_BYTES = 2 << 30


def dump_model(model: Any) -> bytes:
    return bytes(skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED))


def load_model(path: Path) -> Any:
    """The estimator in a skops file. Its nodes are unchecked: see `tree.from_sklearn`."""
    data = path.read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise ValueError(f"it unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}")
        if foreign := sorted(set(skops.io.get_untrusted_types(data=data)) - set(TRUSTED)):
            raise ValueError(f"it holds foreign types: {', '.join(foreign)}")
        with warnings.catch_warnings(action="ignore"):
            return skops.io.loads(data, trusted=TRUSTED)
    except Exception as error:  # skops raises whatever a damaged member makes its loaders raise
        raise ValueError(f"{path} is not a usable skops model file: {error}") from error
