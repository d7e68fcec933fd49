"""The authors' GPT beside ours: how much of the inflation lies in the order of tokens, which no tagger sees?"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from jetsurf.base.seeds import generator
from jetsurf.models.tokens.token_model import TokenModel
from jetsurf.models.tokens.unmasked_gpt import UnmaskedGpt
from jetsurf.pipeline.stages import Arrays
from jetsurf.stats.roc import roc
from jetsurf.studies.summaries import mean, optional, summarise_curve
from jetsurf.studies.surf.cast import Cast


def token_ratios(model: TokenModel, pair: tuple[str, str], count: int, orderings: int, seed: int) -> Arrays:
    """Three log ratios of the model's own sequences, each (class, jets), and which sequences have a rising pT bin.

    `generated` is exact for the tokens as they were drawn. `visible` takes them in the order that unordered
    smearing leaves, so it is a lower bound for the jets. `hidden` is exact for one who is shown the true order
    among others that differ within pT bins. That is more than a jet shows, so it is an upper bound.
    """
    found: dict[str, list[np.ndarray]] = {"generated": [], "visible": [], "hidden": [], "rises": []}

    def log_probs(tokens: np.ndarray) -> np.ndarray:
        return np.stack([model.token_log_prob(tokens, name) for name in pair])

    for name in pair:
        rng = generator(seed, "order", pair.index(name))
        tokens = model.sample_tokens(count, name, rng)
        pt_bin = model.voxels.pt_bin(tokens)
        slots = np.argsort(-pt_bin, axis=1, kind="stable")
        shown = [log_probs(tokens)]
        for _ in range(orderings - 1):
            falling = np.take_along_axis(tokens, np.argsort(rng.random(tokens.shape) - pt_bin, axis=1), axis=1)
            shown.append(log_probs(np.take_along_axis(falling, np.argsort(slots, axis=1), axis=1)))
        found["generated"].append(np.subtract(*shown[0]))
        found["visible"].append(np.subtract(*log_probs(falling)))
        found["hidden"].append(np.subtract(*logsumexp(shown, axis=0)))
        found["rises"].append(np.diff(pt_bin, axis=1).max(axis=1, initial=0) > 0)
    return {name: np.stack(values) for name, values in found.items()}


def run(cast: Cast) -> dict[str, Any]:
    stages, settings, share = cast.stages, cast.settings, cast.settings.order_share
    recipe = replace(settings.recipe("target").for_share(share), kind=UnmaskedGpt)
    model = stages.train("authors' GPT", recipe, cast.reference.train.share(share))
    assert isinstance(model, TokenModel)
    asked = stages.pair, settings.share_test_jets, settings.orderings, stages.seed
    ratios = stages.compute(
        "Sample and score its tokens", "tokens", [model.fingerprint, asked], lambda: token_ratios(model, *asked)
    )
    truth = cast.reference.optimum
    curves = {
        "ours": cast.smaller_target(share).optimum,
        "generated": roc(*ratios["generated"], exact=True),
        "hidden": roc(*ratios["hidden"], exact=True),
        "visible": roc(*ratios["visible"], log_ratio=tuple(ratios["generated"])),
    }
    return {
        "order": {
            "jets": round(share * settings.train_jets),
            "curves": {"truth": summarise_curve(truth)}
            | {name: summarise_curve(curve, truth) for name, curve in curves.items()},
            "over_ours": optional(curves["generated"].ratio(curves["ours"], 0.5, paired=False)),
            "least_from_order": optional(curves["generated"].ratio(curves["hidden"], 0.5, paired=True)),
            "most_from_order": optional(curves["generated"].ratio(curves["visible"], 0.5, paired=True)),
            "rising": mean(ratios["rises"].ravel()),
        }
    }
