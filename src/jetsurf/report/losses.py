"""The figure of a study's training."""

import re
import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jetsurf.evaluation.results import ModelSummary
from jetsurf.report.style import COLOURS, FEW_TICKS, Drawing, style

_FEW_MODELS, _PANELS = 6, 12
_TITLE_LETTERS = 36


def _groups(models: Mapping[str, ModelSummary]) -> dict[str, list[str]]:
    """The models of each panel, by its title. Of many models, those whose names differ only in numbers share one."""
    # A study may have dozens of two-sample classifiers, whose losses would crowd out the others.
    names = [name for name, model in models.items() if not model.two_sample_classifier] or list(models)
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        alike = re.sub(r" ?\d+([,.]\d+)*", "", name) if len(names) > _FEW_MODELS else name
        groups.setdefault((alike, models[name].kind), []).append(name)
    return {
        first + f" and {len(others)} like it" * bool(others) + f" ({kind})" * (kind != first): [first, *others]
        for (_, kind), (first, *others) in groups.items()
    }


def loss_figure(models: Mapping[str, ModelSummary]) -> Drawing:
    """Training and validation loss, averaged over the classes. The untrained loss would dwarf them."""
    groups, arrays = _groups(models), {}
    panels = dict(list(groups.items())[:_PANELS])
    with style(FEW_TICKS):
        columns = min(len(panels), 2 if len(panels) <= 4 else 3)
        rows = -(-len(panels) // columns)
        figure = Figure(figsize=(2.5 + 3.2 * columns, 0.8 + 3 * rows), layout="constrained")
        for index, (title, names) in enumerate(panels.items()):
            axes, lines = figure.add_subplot(rows, columns, 1 + index), {}
            for name in names:
                history = models[name].history
                arrays[f"{name}_step"] = steps = np.array([entry.step for entry in history])
                for split, label, dashes in (("train", "Training", ".--"), ("validation", "Validation", ".-")):
                    losses = np.array([np.mean([*getattr(entry, split).values()]) for entry in history])
                    arrays[f"{name}_{split}"] = losses
                    (lines[label],) = axes.plot(steps[1:], losses[1:], dashes, color=COLOURS[split == "validation"])
            axes.set(xlabel="Step", ylabel="Loss" * (index % columns == 0))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.set_title(textwrap.fill(title, _TITLE_LETTERS), size=13)
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=2, fontsize=14)
    left_out = f"The first {_PANELS} of {len(groups)} groups of models" if len(groups) > _PANELS else ""
    return Drawing(figure, arrays, left_out)
