import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

import jetsurf
from jetsurf import Jets
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.models.model import ModelSettings
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.sampler_checks import judge_sampler, measure_sampler
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import open_store

WIDTHS = np.array([0.5, 0.2, 0.2])
FAULTS = {
    "none": lambda log_p, jets: log_p,
    "tripled": lambda log_p, jets: 3 * log_p,
    "in pT, not ln pT": lambda log_p, jets: log_p - np.log(np.where(jets.mask, jets.pt, 1)).sum(axis=1),
    "without its normalisation": lambda log_p, jets: log_p + 1,
    "without its widths": lambda log_p, jets: log_p + jets.multiplicity * np.log(WIDTHS).sum(),
}


@jetsurf.register
class Formula(jetsurf.Density):
    """Three to six Gaussian constituents. Each is a `distance` of errors harder in top jets."""

    kind = "gaussian-formula"

    def mean(self, label):
        return np.array([1 + label * self.statistics["distance"] * WIDTHS[0], 0, 0])

    def truth(self, jets, label):
        x = np.stack([np.log(np.where(jets.mask, jets.pt, 1)), jets.deta, jets.dphi], axis=2)
        log_p = (norm.logpdf(x, self.mean(label), WIDTHS).sum(axis=2) * jets.mask).sum(axis=1)
        return np.where(jets.multiplicity < 3, -np.inf, log_p - np.log(4))

    def log_prob_batch(self, jets, label):
        return FAULTS[self.statistics["fault"]](self.truth(jets, label), jets)

    def sample_batch(self, count, label, rng, with_log_prob):
        log_pt, deta, dphi = rng.normal(self.mean(label), WIDTHS, (count, 6, 3)).transpose(2, 0, 1)
        jets = Jets(np.exp(log_pt) * (np.arange(6) < rng.integers(3, 7, (count, 1))), deta, dphi)
        gathers = {"truly": self.truth, "alike": self.log_prob_batch, "not": lambda *_: None}
        return jets, gathers[self.statistics["gathers"]](jets, label)


def optimum(folder, distance, fault, gathers):
    model = Formula(ModelSettings(cap=6), ("qcd", "top"), {"distance": distance, "fault": fault, "gathers": gathers})
    surrogate = Surrogate(Stages(("top", "qcd"), 0, "cpu"), Lazy("formula", lambda: model), 0, 4000)
    curve = surrogate.optimum
    with open_store(folder, "cpu") as store:
        surrogate.stages.graph.run(store)
    return curve.value.rejection(0.5), surrogate.ratio_checks.value


@pytest.mark.parametrize("gathers", ["truly", "alike", "not"])
@pytest.mark.parametrize("fault", list(FAULTS)[1:])
def test_a_wrong_log_prob_fails_though_the_classes_do_not_overlap(tmp_path, fault, gathers):
    with pytest.warns(jetsurf.JetsurfWarning, match="does not fit its own jets"):
        rejection, checks = optimum(tmp_path, 4, fault, gathers)
    assert checks.checks["calibration"].outcome == "inconclusive"
    assert (checks.outcome, rejection.bound) == ("failed", "lower")


@pytest.mark.parametrize("gathers", ["truly", "not"])
def test_a_right_density_is_weighted_though_the_classes_do_not_overlap(tmp_path, gathers):
    rejection, checks = optimum(tmp_path, 4, "none", gathers)
    assert checks.checks["moved"].outcome == checks.checks["normalised"].outcome == checks.outcome == "passed"
    # Signal jets of N constituents have a log ratio of 8 N ± 4 √N.
    counts = np.arange(3, 7)
    cut = brentq(lambda c: norm.sf(c, 8 * counts, 4 * counts**0.5).mean() - 0.5, 0, 100)
    truth = 1 / norm.sf(cut, -8 * counts, 4 * counts**0.5).mean()
    assert abs(np.log(rejection.value / truth)) < 3 * rejection.log_error


def test_a_known_truth_is_weighted_with_few_jets_and_has_no_verdict(tmp_path):
    jetsurf.export("prongs-2000", tmp_path, train_jets=10, test_jets=1000, file_format="parquet")
    (found,) = jetsurf.gap(tmp_path).values()
    assert found["r50"]["value"] == pytest.approx(2000, abs=3 * found["r50"]["error"])
    assert (found["method"], found["jets"], found["warnings"]) == ("weighted", "jets of a known truth", [])
    assert "trust" not in found


@jetsurf.register
class Charged(Formula):
    kind = "charged-formula"
    takes_features = True

    def sample_batch(self, count, label, rng, with_log_prob):
        jets, _ = super().sample_batch(count, label, rng, with_log_prob)
        return self.jets_from(*jets.columns, rng.choice([-1, 1], jets.pt.shape)), None


def test_a_normalisation_that_cannot_be_checked_has_not_passed():
    """This ln p lacks the ln 2 of each charge."""
    statistics = {"distance": 1, "fault": "none", "gathers": "not"}
    model = Charged(ModelSettings(cap=6, features="charge"), ("qcd", "top"), statistics)
    checks = judge_sampler("own", model.classes, measure_sampler(model, model.classes))
    assert {name: check.outcome for name, check in checks.items()} == {"moved": "passed", "normalised": "inconclusive"}
