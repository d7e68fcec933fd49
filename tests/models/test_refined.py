"""The contract tests hold a refined density's ln p against its sampler. These show that it nears real jets."""

import numpy as np
import pytest
from own_densities import Formula
from support import TINY, flags, toy_jets

import jetsurf
from jetsurf import JetsurfError

TRUTH = Formula(Formula.Settings(cap=5), ("qcd", "top"), {})
REFINER = TINY["tagger"] | {"steps": 200, "learning_rate": 0.01}


@jetsurf.register
class TooWide(Formula):
    kind = "too-wide"

    def factors(self, label):
        return (*super().factors(label)[:2], super().factors(label + 0.5)[2])


def test_refining_takes_out_most_of_a_densitys_error_and_measures_its_constant(command, tmp_path):
    base, test = TooWide(TRUTH.settings, TRUTH.classes, {}), TRUTH.sample(4000, "qcd")
    base.save(tmp_path / "base")
    toy_jets(16_000, slots=5).write(tmp_path / "jets.parquet")
    command("refine", tmp_path / "base", tmp_path / "jets.parquet", "--out", tmp_path / "refined", *flags(REFINER))
    refined = jetsurf.load(tmp_path / "refined")
    before, after = (np.mean(TRUTH.log_prob(test, "qcd") - x.log_prob(test, "qcd")) for x in (base, refined))
    assert -0.01 < after < before / 2  # the Kullback-Leibler divergence
    # Only with the right Z does p / p_base average to 1 over the base's jets.
    fresh = base.sample(40_000, "qcd", seed=5)
    mean = np.exp(refined.log_prob(fresh, "qcd") - base.log_prob(fresh, "qcd")).mean()
    assert np.log(mean) == pytest.approx(0, abs=4 * refined.statistics["log_z_error"][0])


def test_a_hopeless_base_still_samples_in_bounded_time(jets):
    far = jets.leading(5).with_kinematics(jets.pt[:, :5] * 10, jets.deta[:, :5], jets.dphi[:, :5])
    refined = jetsurf.refine(TRUTH, far, **REFINER | {"steps": 60})
    assert min(map(refined.kept_share, (0, 1))) >= 0.15


def test_bad_requests_name_their_cause(trained, jets, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for model, given, options, message in (
        (trained("tagger"), jets, {}, "only a density can be refined"),
        (TRUTH, jets["top"], {}, "no class 'qcd'"),
        (TRUTH, jets.leading(3), {}, "cut to 3 constituents"),
        (TRUTH, jets, {"refiner": "gpt"}, "must be a tagger"),
        (TRUTH, jets, {"out": tmp_path}, "holds other files"),
    ):
        with pytest.raises(JetsurfError, match=message):
            jetsurf.refine(model, given, **options)
