"""Running a model over any number of jets."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import progress
from jetsurf.jets import Jets
from jetsurf.models.model import Model
from jetsurf.models.pt_scale import check_pt_scale
from jetsurf.nets.memory import inference_batch


def per_jet(model: Model, jets: Jets, compute: Callable[[Jets], Tensor | np.ndarray], empty: float) -> np.ndarray:
    """Run `compute` on batches of the leading constituents. Jets without any get the value `empty`."""
    if not isinstance(jets, Jets):
        raise JetsurfError(f"expected Jets, not {type(jets).__name__}; jetsurf.read gives them")
    if jets.cap is not None and jets.cap < model.cap and (jets.multiplicity == jets.cap).any():
        raise JetsurfError(
            f"the jets were cut to {jets.cap} constituents, but the model describes {model.cap}: "
            "it would take a cut jet for one that ends there. If they are whole, give `Jets` the model's `cap`"
        )
    jets = jets.leading(model.cap)
    if trained_leading_pt := model.typical_leading_pt():
        check_pt_scale(jets, trained_leading_pt)
    result = np.full(len(jets), empty)
    with torch.inference_mode(), inference_batch(model.device, min(model.scoring_batch(), len(jets) or 1)) as size:
        for rows, batch in _by_multiplicity(jets, size):
            result[rows] = torch.as_tensor(compute(batch)).double().cpu().numpy()
            if np.isnan(result[rows]).any():
                raise JetsurfError(f"the model gives NaN for jet {rows[np.isnan(result[rows])][0]}")
    return result


def _by_multiplicity(jets: Jets, size: int) -> Iterator[tuple[np.ndarray, Jets]]:
    """Batches of jets of like size, which need little padding."""
    counts = jets.multiplicity
    order = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
    with progress("scoring", len(order)) as update:
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            yield rows, jets[rows].with_slots(int(counts[rows[-1]]))
            update(start + len(rows))
