import numpy as np
import pytest

from jetsurf.evaluation.results import Losses, ModelSummary
from jetsurf.report.losses import loss_figure
from jetsurf.report.names import Names
from jetsurf.report.style import Drawing


@pytest.fixture
def drawn(command, tmp_path, monkeypatch):
    """Run `jetsurf roc`, and give the words in its figure."""
    monkeypatch.chdir(tmp_path)
    figures = []
    monkeypatch.setattr(Drawing, "image", lambda self, kind: figures.append(self.figure) or b"")

    def run(*arguments):
        command("roc", *arguments, "--out", "roc.pdf", "--overwrite")
        upper, lower = figures[-1].axes[0], figures[-1].axes[-1]
        curves = [text.get_text().rpartition(":")[0] for text in upper.get_legend().get_texts()]
        return curves, upper.get_ylabel(), lower.get_xlabel(), lower.get_ylabel().replace("\n", " ")

    return run


def save_scores(path, classes=(0, 1)):
    path.parent.mkdir(exist_ok=True)
    label = np.arange(400) % 2
    np.savez(path, label=np.array(classes)[label], score=np.random.default_rng(0).normal(label))


def test_standard_classes_have_their_usual_names_unless_labelled():
    assert Names().pair("Tbqq", "qcd") == ("top", "QCD")
    assert Names().pair("Hbb", "my jets") == ("H→bb", "my jets")
    assert (Names().pair("1", "0"), Names().pair("0", "1")) == (("signal", "background"), ("0", "1"))
    assert Names({"QCD": "light", "light": "other"}).pair("light", "qcd") == ("other", "light")


def test_roc_shows_names_and_not_files(drawn, command, tmp_path):
    for path in ("ParT.npz", "pn_v1.2.npz"):
        save_scores(tmp_path / path, ("qcd", "top"))
    files = "ParT.npz", "pn_v1.2.npz"
    assert drawn(*files) == (["ParT", "pn_v1.2"], "Rejection of QCD jets", "Efficiency for top jets", "Ratio to ParT")
    renamed = drawn(*files, "--rename", "ParT.npz=$a=b$", "--rename", "pn_v1.2=PN", "--rename", "QCD=light")
    assert renamed == (["$a=b$", "PN"], "Rejection of light jets", "Efficiency for top jets", "Ratio to $a=b$")
    assert "did you mean 'ParT'" in command("roc", *files, "--out", "b.pdf", "--rename", "Part=x", code=1)


def test_roc_names_like_files_by_their_folders_and_classes_by_their_files(drawn, tmp_path):
    for path in ("ParT/scores.npz", "PN/scores.npz"):
        save_scores(tmp_path / path)
    assert drawn("ParT/scores.npz", "PN/scores.npz")[:2] == (["ParT", "PN"], "Rejection of background jets")
    for name, mean in (("top", 1), ("qcd", 0)):
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(mean).normal(mean, size=100))
    assert drawn("top.npy", "qcd.npy")[1:3] == ("Rejection of QCD jets", "Efficiency for top jets")


def test_the_losses_of_dozens_of_models_share_a_panel_per_role():
    history = [Losses(step, 0, 0, {"all": 1 / (1 + step)}, {"all": 1}) for step in range(3)]
    models = {
        f"{role} {fold}".removesuffix(" 1"): ModelSummary("tagger", "", 1, False, {}, history, {})
        for role in ("tagger", "refiner")
        for fold in range(1, 13)
    }
    panels = loss_figure(models).figure.axes
    titles = [axes.get_title("left") for axes in panels]
    assert titles == ["tagger and 11 like it", "refiner and 11 like it (tagger)"]
    assert len(panels[0].lines) == 24
