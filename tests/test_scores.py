import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from treegate.flows import load
from treegate.options import TrainOptions
from treegate.results.scores import Scores
from treegate.stages.train import train


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("true_classes", "verdict_classes"), [(3, 3), (5, 3), (2, 3), (3, 1)])
def test_figures_equal_scikit_learns(true_classes, verdict_classes):
    """The model knows three classes. The test flows may have others, or lack one."""
    random = np.random.default_rng(0)
    truth = random.integers(0, true_classes, 500)
    verdicts = np.where(random.random(500) < 0.6, truth, random.integers(0, 3, 500))
    verdicts %= verdict_classes
    confusion = np.zeros((4, 3), np.int64)
    np.add.at(confusion, (truth.clip(max=3), verdicts), 1)
    unseen = {str(label): int(sum(truth == label)) for label in range(3, true_classes)}
    scores = Scores((0, 1, 2), 0, confusion, 0, 0, unseen)
    assert scores.mcc == pytest.approx(metrics.matthews_corrcoef(truth, verdicts))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, verdicts, average="macro"))
    balanced = metrics.balanced_accuracy_score(truth, verdicts)
    assert scores.balanced_accuracy == pytest.approx(balanced)


@pytest.mark.slow
def test_a_flow_is_not_new_because_its_port_drops_its_category():
    number = np.arange(4000) % 500
    words = [f"service{n}" for n in number]
    words[-2:] = "rare", "rarer"
    flows = pd.DataFrame({"service": words, "label": np.where(number < 3, "attack", "benign")})
    dataset = load(flows[:3000], test=flows[3000:], keep=["service"])
    trained = train(dataset, dataset.features, TrainOptions())
    assert len(trained.design.interface.inputs[0].categories) < 500
    assert trained.scores.novel_flows == 2
