"""The truths that have names. The number in a name is the optimum's R50, to a few percent."""

from typing import Any

from jetsurf.base.errors import JetsurfError
from jetsurf.models.truths.prongs import Prongs
from jetsurf.models.truths.shower import Shower
from jetsurf.models.truths.truth import Truth

# Users publish numbers under these names, so neither they nor the formulas behind them ever change.
_CONTRASTS: dict[type[Truth], dict[int, float]] = {
    Prongs: {10: 0.087, 30: 0.323, 100: 0.522, 300: 0.674, 1000: 0.819, 2000: 0.895},
    Shower: {10: 0.052, 30: 0.33, 100: 0.516, 300: 0.654, 1000: 0.786, 2000: 0.857},
}
_CONTRASTS_WITH_FEATURES = {100: 0.358, 1000: 0.708}
TRUTHS: dict[str, tuple[type[Truth], dict[str, Any]]] = {
    f"{kind.kind}-{rejection}": (kind, {"contrast": contrast})
    for kind, contrasts in _CONTRASTS.items()
    for rejection, contrast in contrasts.items()
} | {
    f"prongs-full-{rejection}": (Prongs, {"contrast": contrast, "features": "full"})
    for rejection, contrast in _CONTRASTS_WITH_FEATURES.items()
}


def named_truth(name: str, **changes: Any) -> Truth:
    """The truth of that name, such as "prongs-100", with any `changes` to its settings."""
    if name not in TRUTHS:
        raise JetsurfError(f"{name} is no folder and no truth; the truths are {', '.join(TRUTHS)}")
    kind, settings = TRUTHS[name]
    return kind(kind.Settings.parse(settings | changes), kind.CLASSES, {}).eval()
