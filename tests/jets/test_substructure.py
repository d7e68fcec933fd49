import numpy as np
import pytest
from support import oracle, toy_jets

from jetsurf import Jets
from jetsurf.jets import kinematics, substructure

pytestmark = pytest.mark.filterwarnings("ignore:::energyflow", "ignore:.*[sS]wig")
JETS = toy_jets(20, slots=30)


def constituents(index):
    return np.stack([values[index, JETS.mask[index]].astype(float) for values in JETS.columns], axis=1)


def test_polynomials_and_d2_match_energyflow():
    energyflow = oracle("energyflow")

    scaled = [constituents(k) / [pt, 1, 1] for k, pt in enumerate(kinematics.transverse_momentum(*JETS.columns))]
    options = {"measure": "hadr", "beta": 1, "coords": "ptyphim"}
    found = substructure.energy_flow(JETS.columns)
    for chosen, columns in (
        ([("d<=", 4)], slice(None)),
        ([("n==", 4), ("d==", 4), ("p==", 1)], substructure.FOUR_POINT),
    ):
        polynomials = energyflow.EFPSet(*chosen, normed=False, **options)
        expected = np.array([polynomials.compute(jet) for jet in scaled])
        np.testing.assert_allclose(np.sort(found[:, columns], axis=1), np.sort(expected, axis=1), rtol=1e-9)
    np.testing.assert_allclose(found[:, substructure.FOUR_POINT], expected, rtol=1e-9)
    # energyflow sums over ordered pairs and triples, which makes its D2 smaller by 3! / 2³.
    theirs = np.array([energyflow.D2(**options).compute(jet) for jet in scaled])
    np.testing.assert_allclose(JETS.d2, theirs * 8 / 6, rtol=1e-9)


def test_three_equal_prongs_at_equal_angles_have_a_d2_of_one():
    corners = 0.2 * np.exp(2j * np.pi * np.arange(3)[None] / 3)
    jet = Jets(np.full((1, 3), 50), corners.real, corners.imag)
    assert jet.d2 == pytest.approx([1], rel=1e-6)


def test_subjettiness_matches_fastjets_axes():
    import fastjet

    expected = np.empty((len(JETS), 3))
    for index in range(len(JETS)):
        particles = [fastjet.PtYPhiM(*row) for row in constituents(index)]
        clustering = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.kt_algorithm, 1000))
        for count in (1, 2, 3):
            axes = clustering.exclusive_jets(count)
            nearest = [min(particle.delta_R(axis) for axis in axes) for particle in particles]
            expected[index, count - 1] = np.average(nearest, weights=[particle.pt() for particle in particles])
    np.testing.assert_allclose(substructure.subjettiness(JETS.columns), expected, rtol=1e-7)
    np.testing.assert_allclose([JETS.tau21, JETS.tau32], (expected[:, 1:] / expected[:, :2]).T, rtol=1e-6)


def test_jets_too_small_for_a_quantity():
    jets = Jets([[5, 0], [5, 5], [0, 0]], np.zeros((3, 2)), [[0, 0], [3.0, -3.0], [0, 0]])
    np.testing.assert_allclose(
        substructure.subjettiness(jets.columns), [[0, 0, 0], [np.pi - 3, 0, 0], [np.nan] * 3], atol=1e-7
    )
    np.testing.assert_array_equal(jets.d2, [np.nan, 0, np.nan])
    np.testing.assert_allclose([jets.tau21, jets.tau32], [[np.nan, 0, np.nan], [np.nan] * 3], atol=1e-6)
