"""Event weights, from files to files, and weights that match the classes' spectra in pT."""

import numpy as np
import pytest
from mock_files import PER_EVENT, pfnano
from sklearn.metrics import roc_auc_score
from support import toy_jets

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.io.flattening import PtFlattening
from jetsurf.io.stream import JetStream
from jetsurf.jets import concatenate
from jetsurf.pipeline.selection import Sample, as_classes

JETS = toy_jets(400)
COLUMNS = {"pt": JETS.pt, "deta": JETS.deta, "dphi": JETS.dphi, "label": JETS.label}
WEIGHTS = np.arange(-1, 399) / 100  # with a negative one and a zero


@pytest.mark.parametrize("name", ["weight", "training_weights", "genWeight", "EventInfo_mcEventWeight"])
def test_weights_are_read(name):
    np.testing.assert_array_equal(jetsurf.read(COLUMNS | {name: WEIGHTS}).weight, WEIGHTS)
    assert jetsurf.read(COLUMNS | {name: WEIGHTS}, columns={"weight": "none"}).weight is None


@pytest.mark.parametrize("names", [["w"], ["wgt"], ["weight_mc"], ["pileupWeight", "weight"]])
def test_what_may_be_a_weight_needs_a_decision_where_it_matters(names):
    source = COLUMNS | dict.fromkeys(names, WEIGHTS)
    with pytest.raises(JetsurfError, match=f"{' or '.join(names)} may hold event weights"):
        jetsurf.read(source)
    np.testing.assert_array_equal(
        jetsurf.read(source, columns={"weight": "*".join(names)}).weight, WEIGHTS ** len(names)
    )
    assert jetsurf.read(COLUMNS | dict.fromkeys(names, 1.0 + JETS.label)).per_jet == {}
    low, high = (COLUMNS | dict.fromkeys(names, np.full(400, value)) for value in (1e-9, 3e-9))
    for sources in ((low, high), (low, COLUMNS), (COLUMNS, low)):
        with pytest.raises(JetsurfError, match="may hold event weights"):
            jetsurf.read(*sources)


def test_lists_are_no_weights_unless_they_are_named_as_variations():
    assert jetsurf.read(COLUMNS | {"weight": JETS.pt}).weight is None
    source = COLUMNS | {"mcEventWeights": np.column_stack([WEIGHTS, 2 * WEIGHTS])}
    with pytest.raises(JetsurfError, match=r"add weight=mcEventWeights\[0\]"):
        jetsurf.read(source)
    np.testing.assert_array_equal(jetsurf.read(source, columns={"weight": "mcEventWeights[0]"}).weight, WEIGHTS)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_weight_must_be_finite(bad):
    weights = np.where(np.arange(400) == 7, bad, 1)
    for make in (lambda: jetsurf.read(COLUMNS | {"weight": weights}), lambda: Jets(*JETS.columns, weight=weights)):
        with pytest.raises(JetsurfError, match="jet 7 has a weight that is NaN or infinite"):
            make()


def test_the_jets_of_an_event_have_its_weight():
    np.testing.assert_array_equal(
        jetsurf.read(pfnano() | {"genWeight": WEIGHTS[:40]}).weight, WEIGHTS[:40].repeat(PER_EVENT)
    )


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_written_files_keep_weights_and_the_census_sums_them(tmp_path, command, ending):
    Jets(*JETS.columns, JETS.label, JETS.classes, weight=WEIGHTS).write(path := tmp_path / f"a.{ending}")
    np.testing.assert_array_equal(jetsurf.read(path).weight, WEIGHTS)
    census, top = jetsurf.stream(path).census, WEIGHTS[1::2]
    assert (census.weighted, census.negative_weights) == (True, {"qcd": 1})
    assert census.weight_sums["top"] == pytest.approx((top.sum(), (top**2).sum()))
    assert f"top: sum 398, {top.sum() ** 2 / (top**2).sum():.0f} effective jets" in command("inspect", path)
    for source in (path, jetsurf.read(path), jetsurf.stream(path)):
        ignored = jetsurf.stream(source, columns={"weight": None}).census
        assert ignored.fingerprint == JetStream.of(JETS).census.fingerprint != census.fingerprint


def test_weights_that_are_constant_in_each_class_are_none_to_a_job():
    def job(*parts):
        return jetsurf.stream(*parts).as_input("kin")

    qcd, top = JETS["qcd"], JETS["top"]
    low, same, high = (qcd.with_weight(np.full(200, value)) for value in (0.3, np.float32(0.3), 3e-9))
    balanced = job(low, same, top.with_weight(np.full(200, 7)))
    assert balanced.census == job(qcd, qcd, top).census
    assert balanced.collect().weight is None
    assert job(low, high, top).collect().weight.tolist() == [0.3] * 200 + [3e-9] * 200 + [1] * 200  # slices in pT
    assert job(qcd.with_weight(np.zeros(200)), top).census.weight_sums == {"qcd": (0, 0), "top": (200, 200)}


@pytest.mark.parametrize("join", [jetsurf.read, concatenate])
def test_a_class_has_weights_for_all_of_its_jets_or_for_none(join):
    qcd, top = JETS["qcd"], JETS["top"]
    assert join([top, qcd.with_weight(WEIGHTS[:200])]).weight.tolist() == [1] * 200 + WEIGHTS[:200].tolist()
    assert join([qcd, qcd.with_weight(np.ones(200))]).weight.tolist() == [1] * 400
    for parts in ([qcd, top, qcd.with_weight(WEIGHTS[:200])], [qcd.with_weight(np.full(200, 2)), qcd]):
        with pytest.raises(JetsurfError, match="only some of the qcd jets have event weights"):
            join(parts)


def test_merged_classes_and_the_sides_of_a_comparison():
    with pytest.raises(JetsurfError, match="only some of the all jets"):
        jetsurf.read(JETS["top"], JETS["qcd"].with_weight(WEIGHTS[:200]), classes={"all": "qcd+top"})
    sides = as_classes([Sample.of(JETS), Sample.of(JETS.with_weight(WEIGHTS))], ["generated", "real"])
    assert [jets.weight.tolist() for jets in sides.jets] == [[1] * 400, WEIGHTS.tolist()]


def spectra(seed, count=20_000, weighted=False):
    """QCD falls as pT⁻⁵ from 300 GeV. Top is flat from 500 to 1,000 GeV, but for a gap. Each has two constituents."""
    rng = np.random.default_rng(seed)
    top = rng.uniform(500, 900, count // 4)
    pt = np.concatenate([300 * rng.random(count) ** -0.25, top + 100 * (top > 700)])
    label = np.repeat([0, 1], [count, len(top)])
    shares = np.where(label[:, None], [0.5, 0.5], [0.9, 0.1])
    weight = rng.choice([-1, 1, 2], len(pt), p=[0.1, 0.6, 0.3]) * (pt / 500) ** (2 - 4 * label) if weighted else None
    return Jets(pt[:, None] * shares, 0 * shares, 0 * shares, label, ("qcd", "top"), cap=2, weight=weight), pt


def weighted_auc(jets, pt):
    """Also for negative weights: the weighted share of pairs in which the top jet is the harder."""
    order = np.argsort(pt)
    qcd, top = (np.where(jets.label == label, jets.weight, 0)[order] for label in (0, 1))
    return top @ np.cumsum(qcd) / top.sum() / qcd.sum()


@pytest.mark.parametrize("weighted", [False, True])
def test_after_flattening_pt_alone_tells_nothing(weighted):
    (jets, pt), (unseen, unseen_pt) = spectra(0, weighted=weighted), spectra(1, weighted=weighted)
    flattening = PtFlattening.fit(JetStream.of(jets), jets.classes)
    flat = JetStream.of(jets).map(flattening)
    assert roc_auc_score(jets.label, pt) > 0.9
    assert weighted_auc(flat.collect(), pt) == pytest.approx(0.5, abs=0.005)
    assert weighted_auc(flattening(unseen), unseen_pt) == pytest.approx(0.5, abs=0.04)
    assert flattening.pt_range == pytest.approx((500, 1000), rel=0.01)
    in_common = (np.abs(pt - 600) < 100) | (np.abs(pt - 900) < 100)
    assert np.abs(flat.collect().weight[~in_common]).sum() < 0.01 * flat.collect().weight.sum()
    most = JetStream.of(jets[in_common]).census.effective_counts["qcd"]
    assert flat.census.effective_counts["qcd"] > 0.8 * most


def test_flattening_takes_pt_at_the_lowest_cap_and_needs_a_common_range():
    jets, pt = spectra(0)
    mixed = JetStream(lambda: [jets["qcd"], jets["top"].leading(1)])
    flattening = PtFlattening.fit(mixed, jets.classes)
    assert weighted_auc(flattening(jets), jets.pt[:, 0]) == pytest.approx(0.5, abs=0.005)
    with pytest.raises(JetsurfError, match="qcd and top cannot be matched"):
        PtFlattening.fit(JetStream.of(jets[(pt > 600) == jets.label]), jets.classes)
