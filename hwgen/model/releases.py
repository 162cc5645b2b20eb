"""What changed between releases of scikit-learn, in the attributes of fitted estimators."""

import re
import warnings
from functools import cache, partial
from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array

from treegate.hwgen.model.tree import check_tree, read_nodes, sklearn_nodes

OLDEST = "1.2"
# Before it, a classifier's nodes held the weight of each class, not its share.
_FIRST_WITH_SHARES = "1.4"


def upgraded(kind: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """The attributes that the installed release needs, from those `stored` by any other.

    A `tree_` is stored as a dictionary of its arrays.
    """
    found = dict(stored)
    if kind.__name__ == "TreePredictor":
        nodes = np.zeros(len(found["nodes"]), dtype=PREDICTOR_RECORD_DTYPE)
        for name in found["nodes"].dtype.names:
            nodes[name] = found["nodes"][name]
        return found | {"nodes": nodes}
    if (version := found.pop("_sklearn_version", None)) is None:
        return found
    if not _release(OLDEST) <= _release(version) <= _release(sklearn.__version__):
        raise ValueError(
            f"scikit-learn {version} wrote it, and with scikit-learn {sklearn.__version__} treegate"
            f" reads the releases from {OLDEST} up to that one"
        )
    if "tree_" in found:
        found["tree_"] = _tree(found, _release(version) < _release(_FIRST_WITH_SHARES))
    match kind.__name__:
        case "SimpleImputer" if "_fit_dtype" in found:
            found.setdefault("_fill_dtype", found["_fit_dtype"])
        case "OrdinalEncoder":
            found.setdefault("_infrequent_enabled", False)
        case "FunctionTransformer" if isinstance(found["func"], partial):
            # Histogram boosting checks its numbers so, with keywords that have been renamed.
            found["func"] = None if found["func"].func is check_array else found["func"]
        case "ColumnTransformer" if "transformers_" in found:
            found["transformers_"] = [
                (name, FunctionTransformer() if part == "passthrough" else part, columns)
                for name, part, columns in found["transformers_"]
            ]
    return _defaults(kind) | found


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _tree(estimator: dict[str, Any], has_weights: bool) -> Any:
    stored, features = estimator["tree_"], estimator["n_features_in_"]
    nodes, values = stored["nodes"], stored["values"]
    if has_weights and "classes_" in estimator:
        total = values.sum(axis=-1, keepdims=True)
        values = values / np.where(total, total, 1)
    fields = {name: nodes[name] for name in nodes.dtype.names}
    fitted = sklearn_nodes(fields, values, features, stored["max_depth"])
    # A selector reads its trees' nodes before any importer has checked them.
    check_tree(read_nodes(fitted), features, values.shape[-1])
    return fitted


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    """The default parameters, and the attributes with which a fitted model says that it does not
    use some feature. Asking the installed release finds those that are new in it."""
    if not kind.__module__.startswith(("sklearn.tree", "sklearn.ensemble")):
        return dict(getattr(kind.__init__, "__kwdefaults__", None) or {})
    one_tree = {size: 1 for size in ("n_estimators", "max_iter") if size in vars(kind())}
    with warnings.catch_warnings(action="ignore"):
        fitted = vars(kind(**one_tree).fit([[0], [1]], [0, 1]))
    return {**vars(kind()), **{name: None for name, value in fitted.items() if value is None}}
