import json
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import assert_same_jets, toy_jets

import jetsurf
from jetsurf import Jets
from jetsurf.io.stream import JetStream
from jetsurf.jets import concatenate
from jetsurf.models.density import Density
from jetsurf.pipeline import holding, scoring, shards


def test_an_array_of_workers_gives_the_librarys_sample(command, model_folder, trained, tmp_path, monkeypatch):
    job = "sample", model_folder("gpt"), "-n", 9000, "--seed", 4, "--out", tmp_path / "jets.root"
    expected = concatenate([trained("gpt").sample(9000, name, seed=4) for name in ("qcd", "top")])
    blocks, sample_from = [], Density.sample_from
    monkeypatch.setattr(Density, "sample_from", lambda *a: blocks.append(a[1]) or sample_from(*a))
    for worker in ("3/4", "0/4", "0/4", "1/4"):
        command(*job, "--worker", worker)
        assert not (tmp_path / "jets.root").exists()
    command(*job)
    command(*job, "--worker", "2/4")
    assert len(blocks) == 6
    found = jetsurf.read(tmp_path / "jets.root")
    assert_same_jets(found, expected)
    assert found.origins == expected.origins
    assert [path.name for path in tmp_path.iterdir()] == ["jets.root"]
    assert "exists" in command(*job, "--seed", 5, code=1)
    assert "INDEX/COUNT" in command(*job, "--worker", "4/4", code=1)


@pytest.mark.parametrize("ending", ["parquet", "npz", "csv"])
def test_scores_keep_the_inputs_order_past_empty_jets(command, model_folder, trained, tmp_path, ending):
    base = toy_jets(9000)
    jets = Jets(base.pt * (np.arange(9000) % 1000 != 7)[:, None], base.deta, base.dphi, base.label, base.classes)
    jets[:5000].write(tmp_path / "a.root")
    jets[5000:].write(tmp_path / "b.parquet")
    out = tmp_path / f"scores.{ending}"
    for worker in ("1/2", "0/2"):
        command(
            "score", model_folder("gpt"), tmp_path / "a.root", tmp_path / "b.parquet", "--out", out, "--worker", worker
        )
    if ending == "npz":
        with np.load(out) as file:
            rows = dict(file)
    else:
        rows = getattr(pd, f"read_{ending}")(out)
    expected = trained("gpt").score(jets, "top", "qcd")
    np.testing.assert_allclose(rows["score"], expected, atol=1e-4)
    assert list(rows["label"][:2]) == ["qcd", "top"]
    (curve,) = json.loads(command("roc", out, "--json")).values()
    assert (curve["method"], curve["signal_jets"]) == ("counted", 4491)
    kept = jets.multiplicity > 0
    assert curve["auc"]["value"] == pytest.approx(
        jetsurf.roc(*(expected[kept & (jets.label == k)] for k in (1, 0))).auc
    )


def test_weights_come_from_the_recorded_origin_alone(command, model_folder, trained, tmp_path):
    model, counter = trained("gpt"), iter(range(100))

    def scored(*samples, scorer="gpt", options=()):
        paths = [tmp_path / f"{next(counter)}.parquet" for _ in range(len(samples) + 1)]
        for sample, path in zip(samples, paths[1:], strict=True):
            sample.write(path)
        command("score", model_folder(scorer), *paths[1:], "--out", paths[0], *options)
        return paths[0]

    def methods(*paths):
        return [curve["method"] for curve in json.loads(command("roc", *paths, "--json")).values()]

    top, qcd = model.sample(300, "top"), model.sample(200, "qcd")
    exact = scored(top, qcd)
    assert methods(exact, scored(top, qcd, scorer="pet")) == ["weighted", "weighted"]
    assert methods(exact, scored(top[::-1], qcd, scorer="pet")) == ["weighted", "counted"]
    assert methods(scored(top, qcd, model.sample(50, "top", seed=1))) == ["weighted"]
    truncated = [model.sample(200, name, top_k=20) for name in ("top", "qcd")]
    assert methods(scored(*truncated, options=("--top-k", 20))) == ["weighted"]

    edited = pq.read_table(exact)
    edited = edited.set_column(1, "score", [2 * edited["score"].to_numpy()])
    pq.write_table(edited.replace_schema_metadata(pq.read_metadata(exact).metadata), tmp_path / "edited.parquet")
    not_exact = [
        tmp_path / "edited.parquet",
        scored(top[top.multiplicity > 2], qcd),
        scored(top.replace(pt=top.pt * np.float32(1.01)), qcd),
        scored(top, top, qcd),
        scored(top, model.sample(100, "top"), qcd),
        scored(top, trained("epic-fm").sample(100, "qcd")),
        scored(top, qcd, scorer="epic-fm"),
        scored(*truncated),
    ]
    assert [methods(path) for path in not_exact] == [["counted"]] * len(not_exact)


def test_a_coarse_solvers_ratio_is_not_used_as_weights(command, model_folder, tmp_path):
    coarse = "--set", "solver=euler", "--set", "euler_steps=1"
    command("sample", model_folder("epic-fm"), "-n", 3000, "--out", tmp_path / "jets.parquet", *coarse)
    command("score", model_folder("epic-fm"), tmp_path / "jets.parquet", "--out", tmp_path / "scores.npz", *coarse)
    assert "weighted" not in command("roc", tmp_path / "scores.npz")


@pytest.mark.parametrize("held_bytes", [0, 2**27])
def test_a_stopped_job_keeps_the_shards_that_it_held_in_memory(command, tmp_path, monkeypatch, held_bytes):
    monkeypatch.setattr(shards, "_HELD_BYTES", held_bytes)
    job = "sample", "prongs-10", "-n", 5000, "--out", tmp_path / "jets.parquet"
    blocks, sample_from = [], Density.sample_from

    def stop_once(*arguments):
        blocks.append(arguments[2])
        return sys.exit(143) if len(blocks) == 3 else sample_from(*arguments)

    monkeypatch.setattr(Density, "sample_from", stop_once)
    command(*job, code=143)
    command(*job)
    assert blocks == [4096, 904, 4096, 4096, 904]
    truth = jetsurf.load("prongs-10")
    assert_same_jets(jetsurf.read(job[-1]), concatenate([truth.sample(5000, name) for name in truth.classes]))


def test_a_gpus_large_shards_give_the_same_scores(command, model_folder, tmp_path, monkeypatch):
    toy_jets(9000).write(tmp_path / "jets.parquet")
    job = "score", model_folder("gpt"), tmp_path / "jets.parquet", "--out"
    command(*job, tmp_path / "small.parquet")
    monkeypatch.setattr(scoring, "SHARD", scoring.GPU_SHARD)
    monkeypatch.setattr(shards, "_HELD_BYTES", 0)
    command(*job, tmp_path / "large.parquet")
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / f"{x}.parquet") for x in ("small", "large")), atol=1e-4)


@pytest.mark.parametrize(("held_bytes", "reads"), [(2**28, 2), (10**6, 4)])
def test_a_stage_reads_its_jets_once_if_they_fit(monkeypatch, held_bytes, reads):
    monkeypatch.setattr(holding, "_HELD_BYTES", held_bytes)
    jets, passes = toy_jets(20_000), []
    source = holding.held(JetStream(lambda: passes.append(1) or JetStream.of(jets)))
    next(iter(source))  # a pass that is cut short counts for nothing
    for _ in range(3):
        assert_same_jets(source.collect(), jets)
    assert len(passes) == reads
