import numpy as np
import pyarrow.parquet as pq
import pytest
from support import TINY, toy_jets

import jetsurf
from jetsurf.io.scores import class_checksum
from jetsurf.io.tables import open_tables

CLASSES = ("qcd", "top", "Wqq")


@pytest.mark.parametrize(("kind", "prefix"), [("tagger", "logit_"), ("continuous", "log_p_")])
def test_every_class_gets_a_column_whose_differences_are_the_scores(kind, prefix, command, tmp_path):
    jets = toy_jets(300)
    jets = jets.replace(label=np.minimum(np.arange(300, dtype=np.int32) % 5, 2), classes=CLASSES)
    model = jetsurf.train(kind, jets, tmp_path / "model", steps=3, **TINY[kind] | {"cap": 6})
    if kind == "continuous":
        command("sample", tmp_path / "model", "-n", 50, "--classes", "qcd,Wqq", "--out", tmp_path / "jets.parquet")
    else:
        jets.write(tmp_path / "jets.parquet")
    jets = jetsurf.read(tmp_path / "jets.parquet")
    columns = dict(zip(model.classes, model.score(jets).T, strict=True))
    np.testing.assert_allclose(columns["Wqq"] - columns["top"], model.score(jets, "Wqq", "top"), atol=1e-5)

    command("score", tmp_path / "model", tmp_path / "jets.parquet", "--out", tmp_path / "scores.parquet")
    rows = {name: np.array(x) for name, x in pq.read_table(tmp_path / "scores.parquet").to_pydict().items()}
    assert "score" not in rows
    for name, values in columns.items():
        np.testing.assert_allclose(rows[prefix + name], values, atol=1e-5)
    with open_tables(tmp_path / "scores.parquet") as (table,):
        own = ("qcd", "Wqq") if kind == "continuous" else ()
        assert table.description["seals"] == {name: class_checksum(rows, name) for name in own}
