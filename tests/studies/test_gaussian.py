import pytest
import torch
from support import randomise

import jetsurf
from jetsurf import JetsurfError
from jetsurf.models.flows.mlp_field import MlpField


def test_the_toys_reproduce_their_closed_forms(tmp_path):
    flow = {"steps": 400, "batch": 1024, "width": 16, "learning_rate": 0.01, "validation_jets": 2000}
    results = jetsurf.study(
        "gaussian", out=tmp_path, train_points=50_000, test_points=500, shift_points=5000, flow=flow
    )
    assert [round(form["r50"]["value"]) for form in results["closed_forms"].values()] == [1278, 13_532, 3, 3, 175]
    assert results["closed_forms"]["signal_two_sample"]["auc"]["value"] == pytest.approx(0.5885, abs=5e-5)
    assert abs(results["answer"]["flow_pull"]) < 3
    inflation = results["answer"]["inflation"]
    assert inflation["value"] == pytest.approx(13_532 / 1278, abs=3 * inflation["error"])
    with pytest.raises(JetsurfError, match="makes its own data"):
        jetsurf.study("gaussian", "jets.root", out=tmp_path)


def test_the_mlp_divergence_is_its_jacobians_trace():
    field, x = randomise(MlpField(10, 7).double()), torch.randn(3, 10, dtype=float)
    jacobian = torch.autograd.functional.jacobian(lambda x: field.velocity(x, 0.3), x).reshape(30, 30)
    torch.testing.assert_close(field.divergence(x, 0.3), jacobian.diagonal().view(3, 10).sum(1))
