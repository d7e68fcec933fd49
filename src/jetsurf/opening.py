"""`jetsurf.load`, which opens models and studies alike."""

from typing import Any

from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import PathLike, as_path
from jetsurf.models import loading
from jetsurf.models.storage import CHECKPOINT, DESCRIPTION, WEIGHTS


def load(path: PathLike, *, device: str = "auto", **changes: Any) -> Any:
    """Open a trained model, a known truth, or the results of a study.

    Args:
        path: a model's folder, or a `checkpoint.safetensors` for its best weights so far, or the name of a known
            truth such as "prongs-100", or a study's folder or its `results.json`.
        device: where a model runs: "cpu", "cuda", or "auto" for a GPU if there is one.
        changes: settings of a model that need no new training, such as a flow's `solver="euler"`.

    Returns:
        A `Density` or a `Tagger` or, for a study, a `StudyResult`.
    """
    given = as_path(path)
    if given.exists() and not (given / DESCRIPTION).exists() and given.name not in (DESCRIPTION, WEIGHTS, CHECKPOINT):
        from jetsurf.report.study_result import open_study  # which a model need not wait for

        if study := open_study(given):
            if changes:
                raise JetsurfError(f"{given} is a finished study; to change {', '.join(changes)}, call jetsurf.study")
            return study
    return loading.load(path, device=device, **changes)
