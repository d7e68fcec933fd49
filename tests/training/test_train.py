import json
import os
import signal
from unittest import mock

import numpy as np
import pytest
import torch
from support import TINY, assert_same_weights, randomise, toy_jets

import jetsurf
from jetsurf import JetsurfError
from jetsurf.base.errors import DivergenceError
from jetsurf.base.files import owning
from jetsurf.models import storage
from jetsurf.training.averaging import Average
from jetsurf.training.loop import Trainer
from jetsurf.training.optimizers import Muon
from jetsurf.training.settings import TrainingSettings

KEY = "network.output.0.weight"


def at_step(monkeypatch, when, action):
    """Call `action(trainer)` once, just before a step."""
    take_step = Trainer.take_step

    def watched(trainer, step):
        if step == when:
            monkeypatch.setattr(Trainer, "take_step", take_step)
            action(trainer)
        return take_step(trainer, step)

    monkeypatch.setattr(Trainer, "take_step", watched)


@pytest.mark.parametrize("kind", TINY)
def test_a_stopped_run_ends_with_the_same_weights(kind, jets, tmp_path, monkeypatch):
    settings = TINY[kind] | {"steps": 45, "validate_every": 20, "precision": "auto", "device": "cpu"}
    settings |= {} if kind in ("epic-fm", "tagger") else {"dropout": 0.1}
    whole = jetsurf.train(kind, jets, **settings)
    for step, number, ending in ((7, signal.SIGINT, KeyboardInterrupt), (33, signal.SIGTERM, SystemExit)):
        at_step(monkeypatch, step, lambda _, number=number: os.kill(os.getpid(), number))
        with pytest.raises(ending):
            jetsurf.train(kind, jets, tmp_path, **settings)
    with pytest.raises(JetsurfError, match="has not finished"):
        jetsurf.load(tmp_path)
    at_step(monkeypatch, 33, lambda _: pytest.fail("a saved step was done again"))
    assert_same_weights(jetsurf.train(kind, jets, tmp_path, **settings), whole)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "model.json",
        "model.safetensors",
        "run.json",
        "losses.jsonl",
    }


def watch_validation(monkeypatch, signal_at=None):
    """A list that gets the step of each batch that is validated. SIGTERM comes in the second batch at one step."""
    steps, mean_losses = [], Trainer._mean_losses

    def watched(trainer, batches):
        def counted():
            for batch in batches:
                steps.append(trainer.position.step)
                if steps[-1] == signal_at and steps.count(signal_at) == 2:
                    os.kill(os.getpid(), signal.SIGTERM)
                yield batch

        return mean_losses(trainer, counted())

    monkeypatch.setattr(Trainer, "_mean_losses", watched)
    return steps


def losses(model):
    return [entry | {"seconds": 0} for entry in model.record["history"]]


def test_a_signal_cuts_a_validation_short_and_the_resumed_run_is_the_same(jets, tmp_path, monkeypatch):
    settings = TINY["particlenet"] | {"steps": 10, "validate_every": 4, "average": 0.2, "schedule": "plateau"}
    settings |= {"plateau_patience": 1, "device": "cpu"}
    whole = jetsurf.train("particlenet", jets, **settings)
    for step in (0, 4, 4, 10):
        with monkeypatch.context() as patch:
            validated = watch_validation(patch, signal_at=step)
            with pytest.raises(SystemExit, match="143"):
                jetsurf.train("particlenet", jets, tmp_path, **settings)
        assert validated.count(step) == 2
    at_step(monkeypatch, 9, lambda _: pytest.fail("a saved step was done again"))
    resumed = jetsurf.train("particlenet", jets, tmp_path, **settings)
    assert_same_weights(resumed, whole)
    assert losses(resumed) == losses(whole)


def test_running_out_of_memory_names_the_batch_and_leaves_the_folder_free(jets, tmp_path, monkeypatch, capsys):
    at_step(monkeypatch, 0, lambda _: torch.empty(2**58))
    settings = TINY["pet"] | {"steps": 2, "device": "cpu"}
    with pytest.raises(JetsurfError, match=r"^out of memory on cpu; lower the pet setting batch from 64$"):
        jetsurf.train("pet", jets, tmp_path, **settings)
    assert capsys.readouterr().err.count("Running on the CPU") == 1
    assert jetsurf.train("pet", jets, tmp_path, **settings | {"batch": 32}).record["steps_done"] == 2


def test_overfitting_on_identical_classes_is_no_divergence():
    jets = toy_jets(80)["qcd"]
    halves = jetsurf.Jets(*jets.columns, np.arange(40) % 2, ("first", "second"))
    settings = TINY["pet"] | {"steps": 60, "validate_every": 60, "learning_rate": 0.02, "validation_fraction": 0.4}
    with pytest.warns(jetsurf.JetsurfWarning, match="overfitted.*keeps untrained weights"):
        model = jetsurf.train("pet", halves, **settings)
    last = model.record["history"][-1]
    assert max(last["train"].values()) < 0.3
    assert np.mean([*last["validation"].values()]) > 2
    assert model.record["best_step"] == {"": 0}


def test_training_and_loading_leave_their_host_as_it_was(jets, tmp_path):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return handlers, generators, torch.get_num_threads(), torch.is_grad_enabled()

    with mock.patch("ctypes.CDLL") as c_library:
        before = state()
        jetsurf.train("pet", jets, tmp_path, steps=2, dropout=0.1, device="cpu", **TINY["pet"])
        jetsurf.load(tmp_path, device="cpu").score(jets[:5], "top", "qcd")
    assert state() == before
    c_library.return_value.mallopt.assert_not_called()


@pytest.mark.parametrize("lost", ["adam", "muon", "average"])
def test_a_checkpoint_that_lacks_a_part_is_refused(lost, jets, tmp_path, monkeypatch):
    settings = TINY["pet"] | {"steps": 3, "optimizer": "muon", "average": 0.1}
    at_step(monkeypatch, 1, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        jetsurf.train("pet", jets, tmp_path, **settings)
    groups, description = storage.read_checkpoint(tmp_path / storage.CHECKPOINT)
    kept = {f"{group}/{name}": x for group, named in groups.items() for name, x in named.items() if group != lost}
    storage.write_tensors(tmp_path / storage.CHECKPOINT, kept, description)
    with pytest.raises(JetsurfError, match=f"damaged.*{lost}"):
        jetsurf.train("pet", jets, tmp_path, **settings)


def test_a_checkpoint_from_before_the_first_step_resumes(jets, tmp_path, monkeypatch):
    """Released versions wrote these. They hold no state of the optimisers."""
    settings = TINY["pet"] | {"steps": 3, "optimizer": "muon", "average": 0.1, "device": "cpu"}
    at_step(monkeypatch, 0, lambda trainer: trainer._save() or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        jetsurf.train("pet", jets, tmp_path, **settings)
    assert_same_weights(jetsurf.train("pet", jets, tmp_path, **settings), jetsurf.train("pet", jets, **settings))


def test_checkpoints_are_taken_by_time(jets, tmp_path, monkeypatch, capsys):
    settings = TINY["pet"] | {"steps": 12, "checkpoint_minutes": 0}
    at_step(monkeypatch, 9, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        jetsurf.train("pet", jets, tmp_path, **settings)
    jetsurf.train("pet", jets, tmp_path, **settings)
    assert "Going on from step 9." in capsys.readouterr().err


@pytest.mark.parametrize("schedule", ["linear", "cosine", "plateau"])
def test_a_budget_in_minutes_repeats_in_steps(jets, schedule):
    settings = TINY["epic-fm"] | {"schedule": schedule, "validate_every": 10, "device": "cpu"}
    timed = jetsurf.train("epic-fm", jets, minutes=0.01, **settings)
    assert_same_weights(timed, jetsurf.train("epic-fm", jets, steps=timed.record["steps"], **settings))


def test_the_same_call_returns_the_model_and_another_is_refused(jets, jet_file, tmp_path, monkeypatch):
    settings = TINY["gpt"] | {"epochs": 0.5}
    first = jetsurf.train("gpt", jets, tmp_path, **settings)
    assert first.record["steps"] == 14
    monkeypatch.delattr(Trainer, "run")
    assert jetsurf.train("gpt", jet_file, tmp_path, **settings).fingerprint == first.fingerprint
    for data, changes, message in (
        (jets, {"seed": 1}, "seed 0, not 1"),
        (jets, {"width": 8}, "width 16, not 8"),
        (jets[1:], {}, "other jets"),
    ):
        with pytest.raises(JetsurfError, match=f"holds another run .{message}"):
            jetsurf.train("gpt", data, tmp_path, **settings | changes)
    with owning(tmp_path), pytest.raises(JetsurfError, match="another run is working"):
        jetsurf.train("gpt", jets, tmp_path, **settings)


def test_steps_and_epochs_limit_each_other(jets):
    done = [jetsurf.train("pet", jets, steps=steps, epochs=0.25, **TINY["pet"]).record["steps"] for steps in (3, 30)]
    assert done == [3, 7]


def test_the_kept_weights_are_the_running_mean(jets, monkeypatch):
    seen, update = [], Average.update
    monkeypatch.setattr(Average, "update", lambda self, step: seen.append(self.live[KEY].clone()) or update(self, step))
    model = jetsurf.train("pet", jets, steps=40, average=0.25, **TINY["pet"])
    # The first weights count for nothing by now, and step k in proportion to (k + 1) (k + 2) (k + 3).
    shares = np.array([(k + 1) * (k + 2) * (k + 3) for k in range(1, 41)], dtype=np.float32)
    expected = torch.stack(seen).T @ torch.tensor(shares / shares.sum())
    torch.testing.assert_close(model.state_dict()[KEY], expected, atol=1e-5, rtol=1e-3)


def test_a_folder_of_other_files_is_left_alone(jets, tmp_path):
    (tmp_path / "losses.jsonl").write_text("mine")
    with pytest.raises(JetsurfError, match="holds other files"):
        jetsurf.train("gpt", jets, tmp_path)
    assert (tmp_path / "losses.jsonl").read_text() == "mine"


def test_early_stopping_keeps_each_networks_best_weights(tmp_path):
    jets, settings = (toy_jets(120), TINY["gpt"] | {"learning_rate": 0.02, "validate_every": 5, "schedule": "plateau"})
    model = jetsurf.train(
        "gpt", jets, tmp_path, steps=5000, patience=4, plateau_patience=2, tensorboard=True, **settings
    )
    history = [json.loads(line) for line in (tmp_path / "losses.jsonl").read_text().splitlines()]
    best = {
        f"networks.{k}.": min(history, key=lambda entry: entry["validation"][name])["step"]
        for k, name in enumerate(model.classes)
    }
    assert model.record["best_step"] == best
    assert model.record["steps_done"] == max(best.values()) + 20
    assert history[-1]["learning_rate"] <= 0.0021
    shorter = jetsurf.train("gpt", jets, steps=max(best.values()), plateau_patience=2, **settings)
    assert_same_weights(model, shorter)

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("validation/top")
    assert [event.value for event in events] == pytest.approx([entry["validation"]["top"] for entry in history])


def test_divergence_stops_the_run_and_keeps_the_last_good_weights(jets, tmp_path, monkeypatch):
    at_step(monkeypatch, 25, lambda trainer: randomise(trainer.model, spread=np.nan))
    with pytest.raises(DivergenceError, match="diverged to nan at step 25"):
        jetsurf.train("epic-fm", jets, tmp_path, steps=40, validate_every=10, **TINY["epic-fm"])
    assert np.isfinite(jetsurf.load(tmp_path / "checkpoint.safetensors").log_prob(jets[:5], "top")).all()


def test_a_loss_below_zero_is_no_divergence(jets):
    narrow = jetsurf.Jets(jets.pt, jets.deta / 30, jets.dphi / 30, jets.label, jets.classes)
    model = jetsurf.train("continuous", narrow, steps=3, **TINY["continuous"])
    assert model.record["history"][0]["validation"]["top"] < -1


def test_a_run_that_ends_far_worse_than_it_began_is_not_a_model(jets, monkeypatch):
    at_step(monkeypatch, 2, lambda trainer: randomise(trainer.model, spread=0.9))
    with pytest.raises(DivergenceError, match="at step 5"):
        jetsurf.train("gpt", jets, steps=5, **TINY["gpt"])


@pytest.mark.parametrize("kind", TINY)
def test_an_absurd_learning_rate_is_caught(kind, jets):
    with pytest.raises(DivergenceError, match="lower learning_rate"):
        jetsurf.train(kind, jets, steps=40, learning_rate=1e4, **TINY[kind])


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("gtp", {}, "unknown model 'gtp'; did you mean 'gpt'"),
        ("gpt", {"preset": "huge"}, "unknown preset 'huge'; choose from small, paper"),
        ("gpt", {"widht": 8}, "unknown gpt setting 'widht'; did you mean 'width'"),
        ("gpt", {"steps": -1}, "setting steps = -1: input should be greater"),
        ("gpt", {"steps": 1, "minutes": 1}, "give one budget"),
        ("gpt", {"width": 30}, "must be a multiple of heads"),
        ("gpt", {"learning_rate": np.nan}, "finite"),
        ("gpt", {"seed": 0.5}, "seed must be a whole number"),
        ("gpt", {"device": "tpu"}, "unknown device"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(jets, tmp_path, kind, settings, message):
    with pytest.raises(JetsurfError, match=message):
        jetsurf.train(kind, jets, tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_unlabelled_or_too_few_jets_are_refused(jets):
    with pytest.raises(JetsurfError, match="2,000 jets have no class"):
        jetsurf.train("gpt", jetsurf.Jets(*jets.columns))
    with pytest.raises(JetsurfError, match="class 'top' has too few"):
        jetsurf.train("gpt", jets[[0, 2, 4, 1, 1, 1]])


def test_the_papers_schedule_for_gpt():
    settings = TrainingSettings(steps=1500, schedule="cosine", decay_end=2 / 3, final_rate=0.1, warmup=1)
    assert [settings.rate(step, 1500) for step in (0, 500, 1000, 1499)] == pytest.approx([1e-3, 5.5e-4, 1e-4, 1e-4])


def test_muon_takes_pytorchs_steps():
    generator = torch.Generator().manual_seed(0)
    start = [torch.randn(shape, generator=generator) for shape in ((16, 24), (24, 16), (16, 24))]
    mine, theirs = ([matrix.clone().requires_grad_() for matrix in start] for _ in range(2))
    optimizers = Muon(mine, 0.1), torch.optim.Muon(theirs, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for first, second in zip(mine, theirs, strict=True):
            first.grad = torch.randn(first.shape, generator=generator)
            second.grad = first.grad.clone()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 0.1
            optimizer.step()
    for found, expected, origin in zip(mine, theirs, start, strict=True):
        assert (found - expected).norm() < 0.04 * (expected - origin).norm()
