"""SURF: train a target on a reference's samples, where the best possible tagger is known."""

from typing import Any, Self

from pydantic import Field, model_validator

from jetsurf.base import limits
from jetsurf.models.density import Density
from jetsurf.models.model import Model
from jetsurf.models.tagger import Tagger
from jetsurf.stats.roc import Curve, roc
from jetsurf.studies.definition import Study, TwoClassSettings, summarise_model
from jetsurf.studies.stages import Sample, Stages
from jetsurf.studies.summaries import mean, optional, summarise_checks, summarise_curve, weighted_curve


class SurfSettings(TwoClassSettings):
    """Numbers of jets are per class."""

    train_jets: int = Field(ge=20, le=limits.JETS // 2)
    reference_test_jets: int = Field(ge=20, le=10_000_000)
    target_test_jets: int = Field(ge=20, le=10_000_000)
    data_test_jets: int = Field(ge=2, le=250_000)
    test_fraction: float = Field(0.1, gt=0, lt=1)
    reference: dict[str, Any]
    target: dict[str, Any]
    tagger: dict[str, Any]

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        self.recipe("reference", Density), self.recipe("target", Density), self.recipe("tagger", Tagger)
        return self


_DEMO_TRAINING = {"validate_every": 200, "validation_jets": 500}
PRESETS: dict[str, dict[str, Any]] = {
    "demo": {
        "cap": 16,
        "train_jets": 20_000,
        "reference_test_jets": 2000,
        "target_test_jets": 4000,
        "data_test_jets": 800,
        "reference": {"kind": "epic-fm", "layers": 3, "width": 48, "global_width": 12, "steps": 3000} | _DEMO_TRAINING,
        "target": {"kind": "gpt", "pt_bins": 14, "angle_bins": 17, "width": 48, "feedforward": 96, "steps": 800}
        | _DEMO_TRAINING,
        "tagger": {"kind": "pet", "width": 32, "heads": 2, "feedforward": 64, "neighbours": 5, "steps": 600}
        | _DEMO_TRAINING,
    },
    "small": {
        "train_jets": 100_000,
        "reference_test_jets": 6000,
        "target_test_jets": 12_000,
        "data_test_jets": 3000,
        "reference": {"kind": "epic-fm"},
        "target": {"kind": "gpt"},
        "tagger": {"kind": "pet", "steps": 7500, "learning_rate": 3e-3},
    },
    "paper": {
        "train_jets": 10_000_000,
        "reference_test_jets": 50_000,
        "target_test_jets": 500_000,
        "data_test_jets": 50_000,
        "test_fraction": 0.01,
        "reference": {"kind": "epic-fm"},
        "target": {"kind": "gpt"},
        "tagger": {"kind": "pet"},
    },
}


def run(stages: Stages, settings: SurfSettings, data: Sample) -> dict[str, Any]:
    held_out = settings.test_fraction
    validation = stages.hold_out("Set validation jets aside", data, (0, held_out / 3), settings.data_test_jets)
    test = stages.hold_out("Set test jets aside", data, (held_out / 3, held_out), settings.data_test_jets)

    models: dict[str, Model] = {}
    curves: dict[str, Curve] = {}
    checks = {}
    source = stages.remainder(data, held_out)
    for role, test_jets in (("reference", settings.reference_test_jets), ("target", settings.target_test_jets)):
        # A target that started from the reference's own first weights would share its errors.
        twin = role == "target" and settings.target["kind"] == settings.reference["kind"]
        density = stages.train(f"Train the {role}", settings.recipe(role), source, *[role] * twin)
        source = stages.sample(f"Sample the {role} for training", density, settings.train_jets, "train")
        own_test = stages.sample(f"Sample the {role} for testing", density, test_jets, "test")
        truth = stages.score(f"Score {role} jets with the {role}", density, own_test).scores
        tagger = stages.train(f"Train a tagger on {role} jets", settings.recipe("tagger"), source)
        tagged = stages.score(f"Score {role} jets with their tagger", tagger, own_test).scores
        models |= {role: density, f"{role}_tagger": tagger}
        curves |= {f"{role}_optimal": weighted_curve(truth, truth), f"{role}_tagger": weighted_curve(tagged, truth)}
        checks[role] = summarise_checks(curves[f"{role}_optimal"])
        if role == "reference":
            reference_test, reference_truth = own_test, truth
    transferred = stages.score("Score reference jets with the target", models["target"], reference_test).scores
    curves["target_on_reference"] = weighted_curve(transferred, reference_truth)

    optimum = curves["reference_optimal"]
    return {
        "answer": {
            "reference_r50": optimum.rejection(0.5).to_json(),
            "tagger_share": optional(curves["reference_tagger"].ratio(optimum, 0.5, paired=True)),
            "tagger_auc_gap": optimum.auc_difference(curves["reference_tagger"]).to_json(),
            "inflation": optional(curves["target_optimal"].ratio(optimum, 0.5, paired=False)),
            "target_share": optional(curves["target_on_reference"].ratio(optimum, 0.5, paired=True)),
        },
        "curves": {
            name: summarise_curve(curve, optimum, paired=name.startswith("reference") or name == "target_on_reference")
            for name, curve in curves.items()
        },
        "checks": checks,
        "on_data": _on_data(stages, models, validation, test),
        "models": {name: summarise_model(model) for name, model in models.items()},
    }


def _on_data(stages: Stages, models: dict[str, Model], validation: Sample, test: Sample) -> dict[str, Any]:
    """Any score's ROC on held-out jets is a lower bound on the true optimum. Validation jets choose the score."""
    aucs, tested = {}, {}
    for name, model in models.items():
        scorer = name.replace("_", " ")
        aucs[name] = roc(*stages.score(f"Score validation data with the {scorer}", model, validation).scores.scores).auc
        tested[name] = stages.score(f"Score test data with the {scorer}", model, test)
    best = max(aucs, key=aucs.__getitem__)
    curves = {name: roc(*scored.scores.scores) for name, scored in tested.items()}
    return {
        "bounding_score": best,
        "r50_lower_limit": curves[best].rejection(0.5).lower_limit,
        "validation_auc": aucs,
        "curves": {name: summarise_curve(curve) for name, curve in curves.items()},
        "mean_log_prob": {
            role: {name: mean(tested[role].own_log_prob(name)) for name in stages.pair}
            for role in ("reference", "target")
        },
    }


STUDY = Study(SurfSettings, PRESETS, run)
