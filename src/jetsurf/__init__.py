"""How far is a jet tagger from the best possible one, and can that limit be trusted?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jetsurf.base.cautions import JetsurfWarning
from jetsurf.base.errors import JetsurfError
from jetsurf.base.version import __version__

if TYPE_CHECKING:
    from jetsurf.evaluation.export import export
    from jetsurf.evaluation.own_tagger import gap
    from jetsurf.io.fetch import fetch
    from jetsurf.io.reading import read, stream
    from jetsurf.io.writable import Jets
    from jetsurf.models.density import Density
    from jetsurf.models.registry import register
    from jetsurf.models.tagger import Tagger
    from jetsurf.opening import load
    from jetsurf.pipeline.refining import refine
    from jetsurf.report.study_result import StudyResult
    from jetsurf.stats.given_scores import roc
    from jetsurf.stats.roc import Curve
    from jetsurf.training.run import train
    from jetsurf.workflow import compare, demo, plan, study

# Imported on first use, so that `jetsurf --help` and the readers never wait for torch.
_HOMES = {
    "Curve": "stats.roc",
    "Density": "models.density",
    "Jets": "io.writable",
    "StudyResult": "report.study_result",
    "Tagger": "models.tagger",
    "compare": "workflow",
    "demo": "workflow",
    "export": "evaluation.export",
    "fetch": "io.fetch",
    "gap": "evaluation.own_tagger",
    "load": "opening",
    "plan": "workflow",
    "read": "io.reading",
    "refine": "pipeline.refining",
    "register": "models.registry",
    "roc": "stats.given_scores",
    "stream": "io.reading",
    "study": "workflow",
    "train": "training.run",
}

__all__ = [
    "Curve",
    "Density",
    "Jets",
    "JetsurfError",
    "JetsurfWarning",
    "StudyResult",
    "Tagger",
    "__version__",
    "compare",
    "demo",
    "export",
    "fetch",
    "gap",
    "load",
    "plan",
    "read",
    "refine",
    "register",
    "roc",
    "stream",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jetsurf' has no attribute {name!r}")
    return getattr(import_module(f"jetsurf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
