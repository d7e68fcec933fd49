import numpy as np
import pytest
import torch

import jetsurf
from jetsurf.cli import main
from jetsurf.models.continuous.history import History


def test_the_setting_that_the_error_names_mends_sampling_and_scoring(model_folder, jets, monkeypatch):
    model, extend = jetsurf.load(model_folder("continuous"), device="cpu"), History.extend
    works = lambda: model.sample(40, "top").pt, lambda: model.score(jets[:40], "top", "qcd")
    expected = [work() for work in works]
    monkeypatch.setattr(History, "extend", lambda self, new: torch.empty(2**58) if len(new) > 10 else extend(self, new))
    for work in works:
        with pytest.raises(jetsurf.JetsurfError, match=r"^out of memory on cpu; .*JETSURF_BATCH to fewer than 40 jets"):
            work()
    monkeypatch.setenv("JETSURF_BATCH", "10")
    for work, values in zip(works, expected, strict=True):
        np.testing.assert_allclose(work(), values, rtol=1e-4, atol=1e-4)


def test_sample_and_score_name_their_device_once(model_folder, tmp_path, capsys):
    model, jets = str(model_folder("continuous")), str(tmp_path / "jets.parquet")
    for arguments in (["sample", model, "-n", "5", "--out", jets], ["score", model, jets, "--out", f"{jets}.csv"]):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, "--device", "cpu"])
        assert capsys.readouterr().err.count("Running on the CPU") == 1
