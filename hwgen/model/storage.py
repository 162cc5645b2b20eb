"""Models as skops files, which load without running code, from any scikit-learn since 1.2.

A file's estimators are made anew in the installed scikit-learn: trees from their arrays, field by
field, and whatever a later release added with its default.
"""

import io
import zipfile
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from treegate.hwgen.model.archive import Archive, Stored
from treegate.hwgen.model.releases import upgraded

BUNDLE_TYPES = (DecisionTreeClassifier, ExtraTreeClassifier, RandomForestClassifier)
_TREE = "sklearn.tree._tree.Tree"
# A model holds many types of these that predicting has no use for, such as random generators.
_FAMILIAR = {"sklearn", "numpy", "scipy", "builtins", "collections", "_loss"}
# The attributes in which a search and treegate's own classifier keep the model that predicts.
_INNER = {"sklearn": "best_estimator_", "treegate": "model_"}


class Unbuilt(BaseEstimator):
    """Stands for a stored object or function that is not listed, and has its name."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise ValueError(f"treegate does not run a model file's {type(self).__name__}")


def dump_model(model: Any) -> bytes:
    import skops.io  # slow to import, and only writing needs it

    return bytes(skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED))


def load_model(
    path: Path, types_of: Callable[[str], Iterable[Any]] = lambda _: BUNDLE_TYPES
) -> Any:
    """The estimator in a skops file.

    Of each package, only the classes and functions that `types_of` gives are used. Of a search,
    the best estimator is given.
    """
    data = path.read_bytes()

    @cache
    def known(package: str) -> dict[tuple[str, str], Any]:
        return {_short_name(f"{t.__module__}.{t.__name__}"): t for t in types_of(package)}

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as file:
            return Archive(file, partial(_build, known=known)).root()
    except Exception as error:  # a damaged member can make zipfile, json and numpy raise anything
        raise ValueError(f"{path} is not a usable skops model file: {error}") from error


def _short_name(name: str) -> tuple[str, str]:
    """A type's package and its own name. The private modules between them move."""
    return name.partition(".")[0], name.rpartition(".")[2]


def _build(stored: Stored, known: Callable[[str], Mapping[tuple[str, str], Any]]) -> Any:
    attributes, (package, name) = stored.attributes, _short_name(stored.name)
    if stored.name == _TREE:
        return dict(attributes)  # built with its estimator, which knows the release
    if name == "_RemainderColsList":
        return attributes["data"]  # a plain list in most releases
    if _INNER.get(package) in attributes:
        return attributes[_INNER[package]]
    kind = known(package).get((package, name))
    if kind is None and package not in _FAMILIAR:
        raise ValueError(f"it holds foreign types: {stored.name}")
    if kind is None:
        return type(name, (Unbuilt,), {})()
    return _instance(kind, upgraded(kind, dict(attributes))) if isinstance(kind, type) else kind


def _instance(kind: type, attributes: dict[str, Any]) -> Any:
    if methods := [name for name in attributes if callable(getattr(kind, name, None))]:
        raise ValueError(f"it replaces {kind.__name__}.{methods[0]}")
    instance: Any = object.__new__(kind)
    if kind.__name__ == "Booster":
        instance.__setstate__(attributes)  # parses the library's own model format
    else:
        vars(instance).update(attributes)
    if "_loss" in attributes:
        # Compiled code, which boosting makes from its parameters. Its other names were aliases.
        instance.loss = "exponential" if instance.loss == "exponential" else "log_loss"
        instance._loss = instance._get_loss(sample_weight=None)
    return instance
