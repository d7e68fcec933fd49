"""How far is a jet tagger from the best possible one, and can that limit be trusted?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jetsurf.base.errors import JetsurfError
from jetsurf.base.version import __version__

if TYPE_CHECKING:
    from jetsurf.io.fetch import fetch
    from jetsurf.io.reading import read, stream
    from jetsurf.jets import Jets
    from jetsurf.models.storage import load
    from jetsurf.stats.roc import roc
    from jetsurf.training.run import train
    from jetsurf.workflow import compare, demo, study

# Imported on first use, so that `jetsurf --help` and the readers never wait for torch.
_HOMES = {
    "Jets": "jets",
    "compare": "workflow",
    "demo": "workflow",
    "fetch": "io.fetch",
    "load": "models.storage",
    "read": "io.reading",
    "roc": "stats.roc",
    "stream": "io.reading",
    "study": "workflow",
    "train": "training.run",
}

__all__ = [
    "Jets",
    "JetsurfError",
    "__version__",
    "compare",
    "demo",
    "fetch",
    "load",
    "read",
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
