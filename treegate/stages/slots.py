"""Fitting for a detector, whose flow table pays for every bit that it stores."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from treegate.flows import Dataset, Rows
from treegate.hwgen.fit.limits import GoalError
from treegate.hwgen.fit.state import allowed_steps, narrowed
from treegate.hwgen.meter.slot import Slot
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.quantize import thresholds_of
from treegate.options import FitOptions
from treegate.rank.validation import RECALL_WORTH
from treegate.stages.view import View

log = logging.getLogger(__name__)

_LOW_CAP = 0.001


def check_slot_budget(
    dataset: Dataset, options: FitOptions, full_width: Sequence[str] = ()
) -> None:
    """Refuse a budget that no tree can meet. The features `full_width` cannot be narrowed."""
    if options.max_slot_bits is None:
        return
    if dataset.meter is None:
        raise ValueError("`max_slot_bits` is for a detector, which is built only from captures")
    least = Slot.of(dict.fromkeys(full_width), dataset.meter).bits
    if options.max_slot_bits < least:
        why = "with the full widths of a reloadable core" if full_width else "before any feature"
        raise GoalError(
            f"a slot takes {least} bits {why}, so `max_slot_bits` cannot be {options.max_slot_bits}"
        )


def fit_for_slot[Rest](
    fit: Callable[[View], tuple[Trees, Rest]], view: View, dataset: Dataset, options: FitOptions
) -> tuple[Trees, Rest]:
    """What `fit` gives on just the bits that earn their price, or that `max_slot_bits` allows."""
    assert dataset.meter
    free, rows, budget = fit(view), view.seen, options.max_slot_bits
    tested = {f.name: thresholds_of(at, free[0]) for at, f in enumerate(view.features)}
    slot = Slot.of(tested, dataset.meter)
    narrow = narrowed(slot, rows.X, rows.y, _stakes(rows, dataset, options), budget)
    if narrow.bits == slot.bits:
        return free
    log.info("Fitting again, for a slot of %d bits in place of %d", narrow.bits, slot.bits)
    steps = list(view.steps)
    lost = [at for at, code in enumerate(slot.codes) if code.bounds and not narrow.codes[at].bounds]
    try:
        if lost and budget is not None:
            # Other features may make up for the dearest one lost, with thresholds not yet in use.
            steps[max(lost, key=lambda at: slot.codes[at].stored_bits)] = np.empty(0)
            return fit_for_slot(fit, replace(view, steps=steps), dataset, options)
        for at, code in enumerate(narrow.codes):
            if (allowed := allowed_steps(code, rows.X[:, at])) is not None:
                steps[at] = allowed
        return fit(replace(view, steps=steps))
    except GoalError:
        if budget is None:
            return free  # A goal comes before the price of a bit.
        raise GoalError(
            f"the goals are met in a slot of {slot.bits} bits, but not within `max_slot_bits`"
        ) from None


def _stakes(rows: Rows, dataset: Dataset, options: FitOptions) -> NDArray[np.float64]:
    """What a mistake on each row costs. As in ranking, a rare class counts for a little more."""
    kind = rows.y if rows.subclass is None else rows.subclass
    totals = np.bincount(kind, rows.weight)
    balanced = rows.weight / totals[kind] / np.count_nonzero(totals)
    plain = balanced if options.class_weight == "balanced" else rows.weight / totals.sum()
    stakes = np.asarray(plain + RECALL_WORTH * balanced)
    if options.max_false_alarms is not None:  # The lower the cap, the dearer a false alarm.
        stakes[dataset.classes[rows.y] == dataset.benign] /= max(options.max_false_alarms, _LOW_CAP)
    return stakes
