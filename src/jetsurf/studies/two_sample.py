"""The classifier test: can a tagger tell two samples apart, on jets that it did not train on?"""

from dataclasses import replace

from jetsurf.pipeline.selection import Split, as_classes
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.roc import Curve, roc
from jetsurf.training.settings import Recipe

SIDES = ("real", "generated")
PREFIX = "classifier of "


def classifier_test(stages: Stages, name: str, recipe: Recipe, real: Split, generated: Split, *apart: str) -> Curve:
    """The real jets are the curve's signal. Each side's test jets keep their order."""
    stages = replace(stages, pair=SIDES)
    tagger = stages.train(PREFIX + name, recipe, as_classes([real.train, generated.train], SIDES), *apart)
    test = as_classes([real.test, generated.test], SIDES)
    return roc(*stages.score(f"Score held-out jets with the {PREFIX}{name}", tagger, test).scores.scores)


def of_class(jets: Split, jet_class: str, train_jets: int) -> Split:
    """One side of a test."""
    return Split(jets.train.only(jet_class).about(train_jets), jets.test.only(jet_class))
