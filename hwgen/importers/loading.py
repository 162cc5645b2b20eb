"""A user's model of any supported kind, as an object."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from treegate.hwgen.fit.estimator import LutTreeClassifier
from treegate.hwgen.importers.boosters import from_lightgbm, from_xgboost
from treegate.hwgen.importers.derived import Replace, as_they_are
from treegate.hwgen.importers.imported import Imported
from treegate.hwgen.importers.scikit import IMPORTERS
from treegate.hwgen.importers.steps import Tracer
from treegate.hwgen.model.ensemble import check_model_size

CATBOOST_ADVICE = "export it with save_model(PATH, format='onnx')"


def import_model(model: Any) -> Imported:
    """A fitted tree or ensemble, alone or inside pipelines and searches."""
    try:
        imported = _imported(model)
    except (AttributeError, IndexError, KeyError, TypeError, StopIteration) as error:
        raise ValueError(
            f"the {type(model).__name__} is not fitted, or is damaged: {error}"
        ) from error
    nodes = sum(len(member.tree.left) for member in imported.members)
    check_model_size(len(imported.members), nodes, len(imported.classes))
    return replace(imported, classes=_plain_classes(imported.classes))


def _plain_classes(classes: NDArray[Any]) -> NDArray[Any]:
    """The classes as values that a manifest and a model file both hold."""
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    is_time = classes.dtype.kind in "mM"  # in nanoseconds, its items are plain integers
    if is_time or not all(isinstance(label, str | int | float) for label in labels):
        raise ValueError(
            f"the model's classes must be text or numbers, not the likes of {classes[0]!r:.60}; "
            "fit it on such labels"
        )
    return np.array(labels, classes.dtype)


def _imported(model: Any) -> Imported:
    model = _inside(model)
    # By exact type: a subclass may predict in its own way.
    if type(model) is Pipeline:
        return _pipeline(model)
    if type(model) in IMPORTERS:
        return IMPORTERS[type(model)](model)
    match _library(model):
        case "xgboost":
            return from_xgboost(model)
        case "lightgbm":
            return from_lightgbm(model)
        case "onnx" | "onnx_ml_pb2":
            from treegate.hwgen.importers.onnx_graph import from_onnx  # needs the extra

            return from_onnx(model)
        case "catboost":
            raise ValueError(f"treegate does not read CatBoost's own models; {CATBOOST_ADVICE}")
    raise ValueError(
        f"treegate takes classification trees, forests and boosted trees, "
        f"not a {type(model).__name__}"
    )


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def _inside(model: Any) -> Any:
    """The estimator that does the predicting for a search or another wrapper."""
    if type(model) is FrozenEstimator:
        return _inside(model.estimator)
    if isinstance(model, LutTreeClassifier):
        check_is_fitted(model)
        return model.model_
    if type(model).__name__.endswith("SearchCV"):
        if not hasattr(model, "best_estimator_"):
            raise ValueError(
                f"the {type(model).__name__} has no best estimator; fit it with refit=True"
            )
        return _inside(model.best_estimator_)
    return model


def _pipeline(model: Any) -> Imported:
    steps, last = _flattened(model)
    final = _imported(last)
    if not steps:
        return final
    features, tracer = getattr(steps[0], "n_features_in_", 0), Tracer()
    made = tracer.through(Pipeline(list(enumerate(steps))), as_they_are(features))
    if len(made) != final.features:
        raise ValueError("the model is damaged: its steps do not give the columns that it takes")
    whole = replace(
        final,
        features=features,
        names=getattr(steps[0], "feature_names_in_", None),
        columns=[made[column.source].then(*column.steps) for column in final.columns],
        predict=model.predict,
        examples=tracer.examples,
    )
    if _library(last) != "xgboost":
        return whole
    table = whole.table({}, 1)
    for step in steps:
        table = step.transform(table)
    if not issparse(table):
        return whole
    # To XGBoost, what a sparse matrix leaves out is a gap and not a zero.
    made = [column.then(Replace(0.0, np.nan)) for column in made]
    return replace(whole, columns=[made[c.source].then(*c.steps) for c in final.columns])


def _flattened(model: Any) -> tuple[list[Any], Any]:
    """The transformers of a pipeline and of those at its end, and then the last estimator."""
    steps = []
    while type(model) is Pipeline:
        steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        model = _inside(model.steps[-1][1])
    return steps, model
