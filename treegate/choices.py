"""The names that ranking options take. Imports nothing, so that `--help` answers at once."""

MODELS = ("tree", "extra-tree", "forest", "extra-trees", "adaboost", "gradient-boosting")
FILTERS = (
    "missing",
    "single-valued",
    "collinear",
    "correlated",
    "zero-importance",
    "low-importance",
)
METHODS = (
    "forward",
    "ensemble",
    *(f"rfe-{model}" for model in MODELS),
    "chi2",
    "anova",
    "mutual-info",
    "exhaustive",
    *FILTERS,
)
WEIGHTS = ("accuracy", "precision", "recall")
