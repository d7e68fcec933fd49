"""SURF with a reference that no network made: what does each kind of density claim for jets whose optimum is known?

python benchmarks/surf_on_prongs.py OUT [TRAINING JETS A CLASS] [TEST JETS A CLASS] [MINUTES]

Each density trains for MINUTES, and each tagger for half of that.
"""

import sys
from pathlib import Path

from jetsurf.evaluation.inflation import measure_inflation
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.models.density import Density
from jetsurf.models.tagger import Tagger
from jetsurf.models.truths.named import named_truth
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import open_store
from jetsurf.training.settings import Recipe

TRUTH, TARGETS, POINT = "prongs-300", ("gpt", "epic-fm", "continuous"), WorkingPoint(0.5)


def main(out, jets="30000", test_jets="2000", minutes="2"):
    truth, stages = named_truth(TRUTH), Stages(("top", "qcd"), 0, "auto")
    tagger = Recipe.resolve("tagger", "small", {"cap": truth.cap, "subjets": 6, "minutes": float(minutes) / 2})
    reference = Surrogate(stages, Lazy(TRUTH, lambda: truth), int(jets), int(test_jets))
    sources = [reference]
    for kind in TARGETS:
        recipe = Recipe.resolve(kind, "small", {"cap": truth.cap, "minutes": float(minutes)})
        sources.append(
            Surrogate(stages, stages.train(kind, recipe, reference.train, Density), int(jets), int(test_jets))
        )
    curves = {
        source.name: (
            source.optimum,
            reference.optimum if source is reference else reference.curve(source.model),
            source.curve(stages.train(f"tagger of {source.name} jets", tagger, source.train, Tagger)),
        )
        for source in sources
    }
    with open_store(Path(out), "auto") as store:
        stages.graph.run(store)
    print(f"jets of: own {POINT} | over the truth | on reference jets, over the truth | a tagger | its share of own")
    for name, lazy in curves.items():
        own, on_reference, tagged = (each.value for each in lazy)
        found = measure_inflation(own, on_reference, reference.optimum.value, POINT)
        row = own.rejection(0.5), found.inflation, found.target_share, tagged.rejection(0.5)
        print(f"{name}:", " | ".join(map(str, (*row, tagged.ratio(own, 0.5, paired=True)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
