"""Models as skops files, which load without running code, from any scikit-learn since 1.2.

A file's estimators are made anew in the installed scikit-learn: trees from their arrays, field by
field, and whatever a later release added with its default.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from treegate.hwgen.model.archive import Archive, Stored
from treegate.hwgen.model.tree import sklearn_nodes

BUNDLE_TYPES = (DecisionTreeClassifier, ExtraTreeClassifier, RandomForestClassifier)
OLDEST_RELEASE = (1, 2)
# Before it, a classifier's nodes held the weight of each class, not its share.
_FIRST_WITH_SHARES = (1, 4)
_TREE = "sklearn.tree._tree.Tree"
# A model holds many types of these that predicting has no use for, such as random generators.
_FAMILIAR = {"sklearn", "numpy", "scipy", "builtins", "collections", "_loss"}


class Unbuilt:
    """Stands for a stored object of an unlisted type. It has that type's name, and does nothing."""


def dump_model(model: Any) -> bytes:
    import skops.io  # slow to import, and only writing needs it

    return bytes(skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED))


def load_model(path: Path, known: Iterable[Any] = BUNDLE_TYPES) -> Any:
    """The estimator in a skops file. Its nodes are unchecked: see `tree.from_sklearn`.

    Only the classes and functions in `known` are used. Of a search, the best estimator is given.
    """
    data = path.read_bytes()
    by_name = {_short_name(f"{kind.__module__}.{kind.__name__}"): kind for kind in known}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as file:
            return Archive(file, partial(_build, known=by_name)).root()
    except Exception as error:  # a damaged member can make zipfile, json and numpy raise anything
        raise ValueError(f"{path} is not a usable skops model file: {error}") from error


def _short_name(name: str) -> tuple[str, str]:
    """A type's package and its own name. The private modules between them move."""
    return name.partition(".")[0], name.rpartition(".")[2]


def _build(stored: Stored, known: Mapping[tuple[str, str], Any]) -> Any:
    attributes, (package, name) = stored.attributes, _short_name(stored.name)
    if stored.name == _TREE:
        return dict(attributes)  # `_estimator` builds it, as that knows the release
    if package == "sklearn" and "best_estimator_" in attributes:
        return attributes["best_estimator_"]
    kind = known.get((package, name))
    if kind is None and package not in _FAMILIAR:
        raise ValueError(f"it holds foreign types: {stored.name}")
    if kind is None:
        return type(name, (Unbuilt,), {})()
    if not isinstance(kind, type):
        return kind
    if "_sklearn_version" not in attributes:
        return _instance(kind, dict(attributes))
    version = attributes["_sklearn_version"]
    if not OLDEST_RELEASE <= _release(version) <= _release(sklearn.__version__):
        raise ValueError(
            f"scikit-learn {version} wrote it, and with scikit-learn {sklearn.__version__} treegate"
            f" reads the releases from {'.'.join(map(str, OLDEST_RELEASE))} up to that one"
        )
    return _estimator(kind, dict(attributes), _release(version))


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _estimator(kind: type, attributes: dict[str, Any], release: tuple[int, ...]) -> Any:
    del attributes["_sklearn_version"]
    if "tree_" in attributes:
        nodes, values = attributes["tree_"]["nodes"], attributes["tree_"]["values"]
        if release < _FIRST_WITH_SHARES and "classes_" in attributes:
            total = values.sum(axis=-1, keepdims=True)
            values = values / np.where(total, total, 1)
        fields = {name: nodes[name] for name in nodes.dtype.names}
        attributes["tree_"] = sklearn_nodes(
            fields, values, attributes["n_features_in_"], attributes["tree_"]["max_depth"]
        )
    model = _instance(kind, _defaults(kind) | attributes)
    if "_loss" in attributes:
        # Compiled code, which boosting makes from its parameters. Its other names were aliases.
        model.loss = "exponential" if model.loss == "exponential" else "log_loss"
        model._loss = model._get_loss(sample_weight=None)
    return model


def _instance(kind: type, attributes: dict[str, Any]) -> Any:
    if methods := [name for name in attributes if callable(getattr(kind, name, None))]:
        raise ValueError(f"it replaces {kind.__name__}.{methods[0]}")
    instance: Any = object.__new__(kind)
    vars(instance).update(attributes)
    return instance


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    """The default parameters, and the attributes with which a fitted model says that it does not
    use some feature. Asking the installed release finds those that are new in it."""
    parameters = kind.__init__.__kwdefaults__ or {}
    if not kind.__module__.startswith(("sklearn.tree", "sklearn.ensemble")):
        return dict(parameters)
    one_tree = {size: 1 for size in ("n_estimators", "max_iter") if size in vars(kind())}
    with warnings.catch_warnings(action="ignore"):
        fitted = vars(kind(**one_tree).fit([[0], [1]], [0, 1]))
    return vars(kind()) | {name: None for name, value in fitted.items() if value is None}
