"""Running a model over any number of jets."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import progress
from jetsurf.jets import Jets
from jetsurf.models.model import Model
from jetsurf.models.pt_scale import check_pt_scale
from jetsurf.nets.hardware import MOST_JETS
from jetsurf.nets.memory import inference_batch
from jetsurf.nets.threads import side_by_side

Compute = Callable[[Jets], Tensor | np.ndarray]


def per_jet(model: Model, jets: Jets, compute: Compute, empty: float, shape: tuple[int, ...] = ()) -> np.ndarray:
    """Run `compute`, which gives (*shape, jets), on the leading constituents. Jets without any get `empty`."""
    if not isinstance(jets, Jets):
        raise JetsurfError(f"expected Jets, not {type(jets).__name__}; jetsurf.read gives them")
    if jets.cap is not None and jets.cap < model.cap and (jets.multiplicity == jets.cap).any():
        raise JetsurfError(
            f"the jets were cut to {jets.cap} constituents, but the model describes {model.cap}: "
            "it would take a cut jet for one that ends there. If they are whole, give `Jets` the model's `cap`"
        )
    model.check_features(jets.features)
    jets = jets.with_features(model.settings.features).leading(model.cap)
    if trained_leading_pt := model.typical_leading_pt():
        check_pt_scale(jets, trained_leading_pt)
    return in_batches(model, jets, compute, empty, shape)


def in_batches(model: Model, jets: Jets, compute: Compute, empty: float, shape: tuple[int, ...]) -> np.ndarray:
    """Jets of like size go together, and so need little padding. The host waits for a GPU only at the end."""
    counts = jets.multiplicity
    order = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
    size = model.scoring_batch()
    # Where the cost follows the slots, shorter jets make larger batches.
    most = max(size, MOST_JETS) if getattr(model, "trims_padding", False) else size
    with (
        torch.inference_mode(),
        inference_batch(model.device, min(most, len(jets) or 1)) as most,
        progress("scoring", len(order)) as update,
    ):
        found = torch.empty(*shape, len(order), dtype=torch.float64, device=model.device)
        slices = list(_slices(counts[order], size * model.cap, most))
        batches = (jets.with_slots(int(counts[order[rows.stop - 1]]))[order[rows]] for rows in slices)
        results = side_by_side((partial(compute, batch) for batch in batches), model.batches_at_once(len(slices)))
        for values, rows in zip(results, slices, strict=True):
            found[..., rows] = torch.as_tensor(values)
            update(rows.stop)
    result = np.full((*shape, len(jets)), empty)
    result[..., order] = found.cpu().numpy()
    if np.isnan(result[..., order]).any():
        raise JetsurfError(f"the model gives NaN for jet {order[np.isnan(result[..., order]).nonzero()[-1][0]]}")
    return result


def _slices(rising_counts: np.ndarray, most_slots: int, most_jets: int) -> Iterator[slice]:
    start = 0
    while start < len(rising_counts):
        ahead = rising_counts[start : start + most_jets]
        size = int(np.count_nonzero(ahead * np.arange(1, len(ahead) + 1) <= most_slots))
        yield slice(start, start := start + size)
