"""Model files. They are untrusted: each format is told by its content, and no pickle is loaded."""

import json
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn import feature_selection, linear_model, svm
from sklearn.dummy import DummyClassifier
from sklearn.ensemble._hist_gradient_boosting.binning import _BinMapper
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.preprocessing import LabelEncoder
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_array

from treegate.hwgen.importers.loading import CATBOOST_ADVICE
from treegate.hwgen.importers.scikit import IMPORTERS
from treegate.hwgen.importers.steps import RISING_FUNCTIONS, TRANSFORMERS
from treegate.hwgen.model.storage import load_model

# All of scikit-learn's and numpy's that is built from a skops file.
_KNOWN = (
    *IMPORTERS,
    *(DecisionTreeRegressor, DummyClassifier, TreePredictor, _BinMapper, LabelEncoder),
    *(*TRANSFORMERS, *RISING_FUNCTIONS, check_array),
    *(feature_selection.SelectKBest, feature_selection.SelectPercentile),
    *(feature_selection.SelectFpr, feature_selection.SelectFdr, feature_selection.SelectFwe),
    *(feature_selection.GenericUnivariateSelect, feature_selection.VarianceThreshold),
    *(feature_selection.RFE, feature_selection.RFECV, feature_selection.SequentialFeatureSelector),
    # SelectFromModel asks its estimator for the weights each time.
    *(feature_selection.SelectFromModel, linear_model.LogisticRegression, svm.LinearSVC),
    *(linear_model.Lasso, linear_model.LassoCV),
)
_BOOSTER_TYPES = {
    "xgboost": ("Booster", "XGBClassifier", "XGBRFClassifier"),
    "lightgbm": ("Booster", "LGBMClassifier"),
}
_PICKLE = "a pickle or joblib file, which can run code when it is loaded"
_PICKLE_ADVICE = "if you trust it, convert it with skops.io.dump(joblib.load(OLD), 'model.skops')"
# By how they start: formats that are not read, and the way to one that is.
_OTHER_FORMATS: dict[bytes | tuple[bytes, ...], tuple[str, str]] = {
    (b"\x80", b"ccopy_reg"): (_PICKLE, _PICKLE_ADVICE),
    (b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00", b"\x04\x22\x4d\x18"): (
        "compressed, as joblib files often are",
        f"unpack it, or {_PICKLE_ADVICE}",
    ),
    b"CBM1": ("a CatBoost model", CATBOOST_ADVICE),
    b"binf": ("in XGBoost's old binary format", "with XGBoost 2, save_model('model.json')"),
    b"<": ("PMML or other XML", "save the model as skops or ONNX"),
    b"\x89HDF": ("HDF5, as for a neural network", "treegate takes trees, as skops or ONNX"),
}
# The same for JSON, by a key at its top.
_OTHER_JSON = {
    "features_info": ("a CatBoost model", CATBOOST_ADVICE),
    "tree_info": ("a dump of a LightGBM model", "save it with booster.save_model('model.txt')"),
    "nodeid": ("a dump of an XGBoost model", "save it with booster.save_model('model.json')"),
}
_FORMATS = "treegate reads skops, ONNX, and XGBoost's and LightGBM's own files"


def read_model(path: Path, selectors: Iterable[type] = ()) -> Any:
    """The model in a file. `selectors` are further feature selectors that a skops file may hold."""
    with path.open("rb") as file:
        start = file.read(16)
    known = [*_KNOWN, *selectors]

    def types_of(package: str) -> list[Any]:
        if package not in _BOOSTER_TYPES:
            return known
        return [getattr(_needed(package, path), name) for name in _BOOSTER_TYPES[package]]

    if start.startswith(b"PK"):
        return load_model(path, types_of)
    library = _library_of(path, start)
    module = _needed(library, path)
    try:
        if library == "onnx":
            return module.load_model_from_string(path.read_bytes())
        source = bytearray(path.read_bytes()) if library == "xgboost" else path
        return module.Booster(model_file=source)
    except Exception as error:  # each has exceptions of its own, and XGBoost's quote the file
        cause = str(error).partition("\n")[0][:200]
        raise ValueError(f"{path} is not a usable {library} model: {cause}") from error


def _library_of(path: Path, start: bytes) -> str:
    """The library whose file starts so. A format that is not read is refused by name."""
    found = [other for magic, other in _OTHER_FORMATS.items() if start.startswith(magic)]
    if start.lstrip().startswith((b"{", b"[")):
        keys = _top_keys(path)
        found = [other for key, other in _OTHER_JSON.items() if key in keys]
    if found:
        name, advice = found[0]
        raise ValueError(f"{path} is {name}; {advice}")
    for magic, library in ((b"{", "xgboost"), (b"tree", "lightgbm"), (b"\x08", "onnx")):
        if start.startswith(magic):
            return library
    raise ValueError(f"{path} is not a usable model file: {_FORMATS}")


def _top_keys(path: Path) -> Iterable[str]:
    """The keys of a JSON file's object, or of the first in its list. UBJSON gives none."""
    try:
        top = json.loads(path.read_bytes())
    except ValueError, RecursionError:
        return ()
    top = top[0] if isinstance(top, list) and top else top
    return top if isinstance(top, dict) else ()


def _needed(library: str, path: Path) -> Any:
    try:
        if library == "onnx":
            import_module("onnxruntime")
        return import_module(library)
    except ImportError:
        raise ValueError(f"{path} needs {library}: install treegate[{library}]") from None
