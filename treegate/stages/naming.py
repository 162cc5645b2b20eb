"""Which column of the flows each feature of a user's model is."""

from collections.abc import Sequence

from treegate.flows.names import listed, match
from treegate.hwgen.importers.imported import Imported


def source_names(
    model: Imported, given: Sequence[str] | None, header: list[str], owner: str
) -> list[str]:
    """The column in `header` of each of the model's sources. `owner` says whose header it is."""
    own = None if model.names is None else _as_in(header, list(map(str, model.names)))
    if own is None and given is None and len(header) != model.features:
        raise ValueError(
            f"the model takes {model.features} features without names, and {owner} has "
            f"{len(header)} ({listed(header)}); name the model's, in order, with `features`"
        )
    names = list(given or own or header)
    if not len(set(names)) == len(names) == model.features:
        raise ValueError(f"the model takes {model.features} distinct features, not {listed(names)}")
    if own and given:
        names = _renamed(own, names, header)
    return [names[number] for number in model.sources]


def _as_in(header: list[str], names: list[str]) -> list[str]:
    """LightGBM stores a name with underscores for its spaces."""
    spelled, known = {column.replace(" ", "_"): column for column in header}, match(names, header)
    return [name if name in known else spelled.get(name.lstrip("_"), name) for name in names]


def _renamed(own: list[str], given: list[str], header: list[str]) -> list[str]:
    """A model's own names win. `given` may replace only those that `header` lacks."""
    same, present = match(given, own), match(own, header)
    if set(same.values()) == set(own):
        return own
    for name, other in zip(own, given, strict=True):
        if same.get(other) != name and (name in present or other in same):
            raise ValueError(
                f"`features` puts {other!r} where the model has {name!r}; "
                f"it was fitted on {listed(own)}"
            )
    return given
