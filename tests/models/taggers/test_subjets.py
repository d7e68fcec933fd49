import numpy as np
import pytest
import torch
from support import TINY, randomise

import jetsurf
from jetsurf.models.taggers.subjets import directions, minkowski


def test_a_sum_of_directions_has_the_jets_mass_also_in_float32(jets):
    narrow = jets[:200].with_kinematics(jets.pt[:200], jets.deta[:200] / 100, jets.dphi[:200] / 100)
    points = torch.tensor(np.stack(narrow.columns, axis=1))
    momentum = points[:, :1] @ directions(points)
    several = narrow.multiplicity > 2
    np.testing.assert_allclose(
        (minkowski(momentum, momentum)[several, 0, 0] / 2).sqrt(), narrow.mass[several], rtol=0.01
    )


@pytest.mark.parametrize(("kind", "changes"), [("tagger", {"subjets": 3}), ("pairwise", {})])
@pytest.mark.parametrize("invariant", [True, False])
def test_only_an_invariant_tagger_is_blind_to_turning_and_none_sees_padding(jets, kind, changes, invariant):
    model = jetsurf.train(kind, jets[:300], steps=1, invariant=invariant, **TINY[kind] | changes)
    randomise(model, 0.2)
    some = jets[jets.multiplicity > 2][:50]
    # At small angles, since the true masses are only nearly the same after a turn in the plane of η and φ.
    angles = (some.deta + 1j * some.dphi) / 5
    first, turned = (some.with_kinematics(some.pt, x.real, x.imag) for x in (angles, (angles * np.exp(1j)).conj()))
    scores = model.score(first, "top", "qcd")
    change = np.median(np.abs(model.score(turned, "top", "qcd") - scores)) / scores.std()
    assert change < 0.005 if invariant else change > 0.02
    np.testing.assert_allclose([model.score(first[k], "top", "qcd")[0] for k in range(10)], scores[:10], atol=1e-4)
    np.testing.assert_allclose(model.double().score(first, "top", "qcd"), scores, atol=1e-4)
