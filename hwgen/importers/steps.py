"""scikit-learn's transformers, each as the columns that it derives from those that it is given."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn import compose, impute, pipeline, preprocessing
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_array

from treegate.hwgen.importers.derived import Derived, Floats, Lookup, Replace, Rising, unseen

type Columns = Sequence[Derived]

# The functions that a `FunctionTransformer` may apply, each with the lowest value that it takes.
RISING_FUNCTIONS: dict[Any, float] = {
    np.log: 0.0,
    np.log2: 0.0,
    np.log10: 0.0,
    np.log1p: -1.0,
    np.sqrt: 0.0,
    np.cbrt: -np.inf,
    np.arcsinh: -np.inf,
}


class Tracer:
    """Follows columns through fitted steps. `examples` gathers, for each raw column that meets an
    encoder, a value which that takes."""

    def __init__(self) -> None:
        self.examples: dict[int, Any] = {}

    def through(self, step: Any, columns: Columns) -> Columns:
        """What `step` makes of `columns`. A step that cannot be folded is refused by name."""
        if step is None or (isinstance(step, str) and step in ("passthrough", "drop")):
            return [] if step == "drop" else columns
        if getattr(step, "n_features_in_", len(columns)) != len(columns):
            raise ValueError(f"the model is damaged: its {type(step).__name__} has other columns")
        if isinstance(step, SelectorMixin):
            return [columns[at] for at in step.get_support(indices=True)]
        # By exact type: a subclass may transform in its own way.
        if scale := _SCALES.get(type(step)):
            return [c.then(Rising(partial(scale, step, at))) for at, c in enumerate(columns)]
        if follow := _FOLLOWERS.get(type(step)):
            return follow(self, step, columns)
        raise _unfoldable(type(step).__name__)

    def _pipeline(self, step: Any, columns: Columns) -> Columns:
        for _, part in step.steps:
            columns = self.through(part, columns)
        return columns

    def _frozen(self, step: Any, columns: Columns) -> Columns:
        return self.through(step.estimator, columns)

    def _by_column(self, step: Any, columns: Columns) -> Columns:
        parts = [
            (part, [columns[at] for at in step._transformer_to_input_indices[name]])
            for name, part, _ in step.transformers_
        ]
        return self._side_by_side(step, parts)

    def _union(self, step: Any, columns: Columns) -> Columns:
        return self._side_by_side(step, [(part, columns) for _, part in step.transformer_list])

    def _side_by_side(self, step: Any, parts: Sequence[tuple[Any, Columns]]) -> Columns:
        if step.transformer_weights:
            raise _unfoldable(f"{type(step).__name__} with transformer_weights")
        return [made for part, given in parts if given for made in self.through(part, given)]

    def _function(self, step: Any, columns: Columns) -> Columns:
        function = step.func
        if function is None or getattr(function, "func", function) is check_array:
            return columns
        if function not in RISING_FUNCTIONS or step.kw_args:
            name = getattr(function, "__name__", type(function).__name__)
            raise _unfoldable(f"FunctionTransformer({name})")
        rising = Rising(lambda values: function(np.maximum(values, RISING_FUNCTIONS[function])))
        return [column.then(rising) for column in columns]

    def _bins(self, step: Any, columns: Columns) -> Columns:
        made = []
        for column, edges in zip(columns, step.bin_edges_, strict=True):
            binned = column.then(Rising(partial(np.searchsorted, edges[1:-1], side="right")))
            made += [binned] if step.encode == "ordinal" else _one_hot(binned, len(edges) - 1)
        return made

    def _imputer(self, step: Any, columns: Columns) -> Columns:
        fills = zip(columns, step.statistics_.tolist(), strict=True)
        made = [
            column.then(
                Replace(step.missing_values, fill, own_category=step.strategy == "constant")
            )
            for column, fill in fills
            if step.keep_empty_features or not pd.isna(fill)
        ]
        return [*made, *self._indicator(step.indicator_, columns)] if step.add_indicator else made

    def _indicator(self, step: Any, columns: Columns) -> Columns:
        return [columns[at].then(Lookup.flag(step.missing_values)) for at in step.features_]

    def _encoder(self, step: Any, columns: Columns) -> Columns:
        """The encoder is asked for the code of each category and of an unseen value, so that its
        rules for rare, dropped and unseen categories are its own."""
        is_one_hot, takes_unseen = hasattr(step, "drop_idx_"), step.handle_unknown != "error"
        asked = [np.append(c, unseen(c.tolist())) if takes_unseen else c for c in step.categories_]
        answers = _encoded(step, asked)
        made, start = [], 0
        for at, (column, categories) in enumerate(zip(columns, step.categories_, strict=True)):
            keys, width = categories.tolist(), step._n_features_outs[at] if is_one_hot else 1
            self.examples.setdefault(column.source, keys[0])
            block, start = answers[:, start : start + width], start + width
            codes = block @ np.arange(1.0, width + 1) - 1 if is_one_hot else block[:, 0]
            otherwise = codes[len(keys)] if takes_unseen else np.nan
            coded = column.then(Lookup(keys, codes[: len(keys)].astype(float), float(otherwise)))
            made += _one_hot(coded, width) if is_one_hot else [coded]
        return made


def _encoded(encoder: Any, asked: list[Any]) -> Any:
    """What an encoder gives for rows that run through each column's `asked` values."""
    plain = copy(encoder)
    vars(plain).pop("feature_names_in_", None)
    plain.sparse_output, plain._sklearn_output_config = True, {"transform": "default"}
    rows = max(map(len, asked))
    columns = [pd.Series(np.resize(values, rows), dtype=values.dtype) for values in asked]
    with warnings.catch_warnings(action="ignore"):
        return plain.transform(pd.concat(columns, axis=1))


def _one_hot(coded: Derived, width: int) -> list[Derived]:
    return [coded.then(Lookup.flag(code)) for code in range(width)]


def _unfoldable(name: str) -> ValueError:
    return ValueError(
        f"the model's step {name} cannot be folded into thresholds; treegate folds imputers, "
        "encoders, selectors and rising maps of one column"
    )


# Each of these repeats its transformer's arithmetic on one column, in the same order.


def _standard(step: Any, at: int, values: Floats) -> Any:
    centred = values - step.mean_[at] if step.with_mean else values
    return centred / step.scale_[at] if step.with_std else centred


def _robust(step: Any, at: int, values: Floats) -> Any:
    centred = values - step.center_[at] if step.with_centering else values
    return centred / step.scale_[at] if step.with_scaling else centred


def _min_max(step: Any, at: int, values: Floats) -> Any:
    scaled = values * step.scale_[at] + step.min_[at]
    return np.clip(scaled, *step.feature_range) if step.clip else scaled


def _max_abs(step: Any, at: int, values: Floats) -> Any:
    scaled = values / step.scale_[at]
    return np.clip(scaled, -1, 1) if step.clip else scaled


def _binary(step: Any, at: int, values: Floats) -> Any:
    return values > step.threshold


def _quantile(step: Any, at: int, values: Floats) -> Any:
    return step._transform_col(values, step.quantiles_[:, at], inverse=False)


def _power(step: Any, at: int, values: Floats) -> Any:
    if step.method == "box-cox":
        powered = special.boxcox(np.maximum(values, 0), step.lambdas_[at])
    else:
        powered = stats.yeojohnson(values, step.lambdas_[at])
    return _standard(step._scaler, at, powered) if step.standardize else powered


_SCALES: dict[type, Callable[[Any, int, Floats], Any]] = {
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: _robust,
    preprocessing.MinMaxScaler: _min_max,
    preprocessing.MaxAbsScaler: _max_abs,
    preprocessing.Binarizer: _binary,
    preprocessing.QuantileTransformer: _quantile,
    preprocessing.PowerTransformer: _power,
}
_FOLLOWERS: dict[type, Callable[[Tracer, Any, Columns], Columns]] = {
    pipeline.Pipeline: Tracer._pipeline,
    pipeline.FeatureUnion: Tracer._union,
    compose.ColumnTransformer: Tracer._by_column,
    FrozenEstimator: Tracer._frozen,
    preprocessing.FunctionTransformer: Tracer._function,
    preprocessing.KBinsDiscretizer: Tracer._bins,
    preprocessing.OneHotEncoder: Tracer._encoder,
    preprocessing.OrdinalEncoder: Tracer._encoder,
    impute.SimpleImputer: Tracer._imputer,
    impute.MissingIndicator: Tracer._indicator,
}
TRANSFORMERS = (*_SCALES, *_FOLLOWERS)
