"""A user's model, from its file or as an object."""

from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from treegate.hwgen.fit.estimator import LutTreeClassifier
from treegate.hwgen.importers.boosters import from_lightgbm, from_xgboost
from treegate.hwgen.importers.imported import Imported
from treegate.hwgen.importers.scikit import IMPORTERS, PARTS
from treegate.hwgen.model.ensemble import check_size
from treegate.hwgen.model.storage import load_model

_BOOSTERS = {"xgboost": from_xgboost, "lightgbm": from_lightgbm}
_PACKAGES = {"xgboost": "xgboost-cpu", "lightgbm": "lightgbm"}


def read_model(path: Path) -> Any:
    """The model in a skops file, or in one of XGBoost's or LightGBM's own."""
    with path.open("rb") as file:
        start = file.read(4)
    library = "xgboost" if start[:1] == b"{" else "lightgbm" if start == b"tree" else None
    if library is None:
        return load_model(path, [*IMPORTERS, *PARTS])
    try:
        module = import_module(library)
    except ImportError:
        raise ValueError(f"{path} needs {library}: run pip install {_PACKAGES[library]}") from None
    try:
        return module.Booster(
            model_file=bytearray(path.read_bytes()) if library == "xgboost" else path
        )
    except Exception as error:  # each has exceptions of its own
        raise ValueError(
            f"{path} is not a usable {library} model: {str(error).splitlines()[0]}"
        ) from error


def import_model(model: Any) -> Imported:
    """A fitted tree or ensemble of any supported kind."""
    if isinstance(model, LutTreeClassifier):
        check_is_fitted(model)
        model = model.model_
    library = type(model).__module__.partition(".")[0]
    # By exact type: a subclass may predict in its own way.
    importer = IMPORTERS.get(type(model), _BOOSTERS.get(library))
    if importer is None:
        raise ValueError(
            f"treegate takes classification trees, forests and boosted trees, "
            f"not a {type(model).__name__}"
        )
    try:
        imported = importer(model)
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(
            f"the {type(model).__name__} is not fitted, or is damaged: {error}"
        ) from error
    nodes = sum(len(tree.left) for tree in imported.trees)
    check_size(len(imported.trees), nodes, len(imported.classes))
    return imported
