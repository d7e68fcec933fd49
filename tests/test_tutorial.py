import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot
from support import flags, tiny

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
TAGGERS = {"tagger": "tagger", "second_tagger": "pairwise", "refiner": "tagger", "classifier": "tagger"}
# Added to the tutorial's commands. Of two like options, the last counts.
SMALLER = {
    "export": ["--train-jets", 1000, "--test-jets", 1000],
    "study": flags(
        {"folds": 1, "seeds": 1, "test_jets": 200, "surrogate": tiny("continuous", 10)}
        | {role: tiny(kind, 10) for role, kind in TAGGERS.items()}
    ),
}


def test_the_tutorial_runs_from_files_to_its_figure(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            exec(code, session)
            continue
        for program, name, *arguments in map(shlex.split, code.splitlines()):
            assert (language, program) == ("sh", "jetsurf")
            command(name, *arguments, *SMALLER.get(name, ()))
    pyplot.close("all")

    result, mine, truth = session["result"], session["curve"].rejection(0.5).value, session["true_r50"].value
    assert result["taggers"]["DeepSet"]["0.5"]["rejection"] == pytest.approx(mine)
    assert 3 < mine < truth == pytest.approx(100, rel=0.2)
    assert 3 < result["limit"]["0.5"]["lower"] < truth
    assert all(Path(name).stat().st_size for name in ("figure.pdf", "limit/limit.pdf", "limit/report.html"))
