"""Refining a density: a classifier learns where its jets differ from real ones, and the density is reweighted."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import derive_seed
from jetsurf.base.settings import whole_number
from jetsurf.io.reading import stream
from jetsurf.io.stream import JetStream, only_classes
from jetsurf.jets import Jets, class_index
from jetsurf.models.density import Density
from jetsurf.models.loading import load
from jetsurf.models.model import Model
from jetsurf.models.refined import Refined, refiner_classes
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import open_store
from jetsurf.pipeline.work import Work
from jetsurf.training.settings import Recipe

NORMALISING_DRAWS = 20_000  # per class; they give Z to about half a percent


def _real_and_generated(base: Density, real: Sample, generated: Sample) -> Sample:
    """Each class of each side as a class of its own. Both sides have the same columns, and no others than the base."""
    weighted = real.jets.has_weights()

    def pieces() -> Iterator[Jets]:
        for side, sample in enumerate((real, generated)):
            names = tuple(refiner_classes(label)[side] for label in range(len(base.classes)))
            for jets in sample.jets:
                weight = np.ones(len(jets)) if weighted and jets.weight is None else jets.weight
                bare = jets.replace(label=jets.labels_in(base.classes), classes=names, origins=frozenset(), per_jet={})
                yield bare.with_features(base.settings.features).with_weight(weight)

    return Sample(JetStream(pieces), files.digest("real and generated", real.key, generated.key, base.classes))


def declare_refined(
    stages: Stages, base: Lazy[Density], real: Lazy[Sample], generated: Lazy[Sample], recipe: Recipe, draws: int
) -> Lazy[Refined]:
    """`generated` are jets of the `base`, and `real` those that it should have given."""
    both = Lazy(base.name, lambda: _real_and_generated(base.value, real.value, generated.value), base, real, generated)
    if real.size:
        both.sized(2 * real.size)
    refiner = stages.train(f"refiner of the {base.name}", recipe, both, Tagger, "refiner")
    stages.classifiers.add(refiner.name)
    seed = derive_seed(stages.seed, "refine")
    return stages.build(
        f"refined {base.name}",
        f"Normalise the refined {base.name}",
        lambda: [base.value.fingerprint, refiner.value.fingerprint, draws, seed],
        lambda: Refined.of(base.value, refiner.value, draws, seed),
        Refined,
        base,
        refiner,
        work=Work("sample", base, 2 * draws),
    )


def refine(
    model: Model | files.PathLike,
    jets: Any,
    out: files.PathLike | None = None,
    *,
    refiner: str | type[Tagger] = "tagger",
    preset: str = "small",
    seed: int = 0,
    device: str = "auto",
    **settings: Any,
) -> Refined:
    """Correct a density with a classifier between its jets and real ones, and store the result in the folder `out`.

    Args:
        model: any density, or its folder.
        jets: real jets of all of its classes, as `Jets`, a `jetsurf.stream`, or paths.
        refiner: the kind of classifier. `preset` and `settings` are those of its training.
    """
    base = model if isinstance(model, Model) else load(model, device=device)
    if not isinstance(base, Density):
        raise JetsurfError(f"{base.kind} is a {base.noun}, and only a density can be refined")
    if out is not None and files.as_path(out).exists() and files.has_content(files.as_path(out)):
        raise JetsurfError(f"{out} holds other files; choose a new or empty folder")
    recipe = Recipe.resolve(refiner, preset, {"features": base.settings.features} | settings | {"cap": base.cap})
    if recipe.model.features != base.settings.features:
        raise JetsurfError("the refiner sees the features of the density that it refines, so they cannot be set")
    source = stream(jets).as_input(base.settings.features).leading(base.cap)
    if not issubclass(recipe.kind, Tagger):
        raise JetsurfError(f"the refiner must be a tagger, and {recipe.kind.kind} is none")
    census = source.census
    if census.cap and census.cap < base.cap:
        raise JetsurfError(f"the jets were cut to {census.cap} constituents, but the model describes {base.cap}")
    count = min(census.counts[census.classes[class_index(census.classes, name)]] for name in base.classes)
    real = Sample(source.map(lambda piece: only_classes(piece, base.classes)), census.fingerprint)

    stages, density = Stages(("", ""), whole_number(seed, "seed", 0), device), Lazy(base.kind, lambda: base)
    generated = stages.sample("generated jets", density, count, "train", classes=base.classes)
    refined = declare_refined(stages, density, Lazy("real jets", lambda: real), generated, recipe, NORMALISING_DRAWS)
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder), device, side_by_side=False) as store:
        stages.graph.run(store)
        if out is not None:
            refined.value.save(out)
        return refined.value
