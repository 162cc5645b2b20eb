"""The main job: labelled flows in, a verified bundle out."""

import logging

from treegate.keywords import keywords
from treegate.options import BuildOptions
from treegate.results.bundle import Result
from treegate.results.origin import origin_of
from treegate.stages.deliver import check_ready, deliver_trained
from treegate.stages.rank import choose_features
from treegate.stages.read import load_flows
from treegate.stages.train import check_flows, check_training, train
from treegate.stages.trials import other_folds
from treegate.stages.within import hardware_of, open_reloadable

log = logging.getLogger(__name__)


@keywords(BuildOptions)
def build(options: BuildOptions) -> Result:
    """Rank, fit, generate, verify and count LUTs, then write the bundle to the folder `output`.

    The tree takes the best `k` features, or else `features` as given. Every held-out flow is run
    through the Verilog, and the bundle is written only if all verdicts are right and those flows
    clearly miss no goal: see the result's `passed`.
    With `within`, the tree keeps to that core's features, formats and capacity.
    With `folds`, the bundle is the first fold's, and the result's `trials` hold the means of all.

        result = treegate.build("flows.csv", "out", label="Attack", k=8, max_luts=500)
        print(result.accuracy, result.luts)
    """
    origin = origin_of("build", options)
    running = open_reloadable(options.within, options.output) if options.within else None
    if running:
        options = options.part(BuildOptions, within=None, **hardware_of(running).given())
    check_training(options)
    check_ready(options.output, options, options.sim)

    dataset = load_flows(options)
    if not dataset.test_flows:
        log.warning("Too few flows to hold any out, so no accuracy is measured")
    check_flows(dataset, options, running)
    features, ranking = choose_features(dataset, options, running)
    trained = train(dataset, features, options, running)
    others = list(other_folds(dataset, options, running))
    return deliver_trained(trained, dataset, options, origin, ranking, others)
