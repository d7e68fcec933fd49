"""SURF: train a target on a reference's samples, where the best possible tagger is known."""

from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import check_names
from jetsurf.models.flows.flow import Flow
from jetsurf.models.tokens.gpt import Gpt
from jetsurf.studies.definition import Study
from jetsurf.studies.surf import baseline, fidelity, inflation, memory, order, sizes, smearing, solvers
from jetsurf.studies.surf.settings import PRESETS, SurfSettings

_PARTS = {
    "inflation": inflation.declare,
    "baseline": baseline.declare,
    "fidelity": fidelity.declare,
    "smearing": smearing.declare,
    "sizes": sizes.declare,
    "order": order.declare,
    "memory": memory.declare,
    "solvers": solvers.declare,
}
# What a part asks of a role, beyond being a density.
_NEEDS: dict[str, tuple[str, type[Gpt] | type[Flow]]] = {
    "smearing": ("target", Gpt),
    "order": ("target", Gpt),
    "memory": ("target", Gpt),
    "solvers": ("reference", Flow),
}


def _chosen(settings: SurfSettings) -> list[str]:
    """Those asked for, or all that apply to the reference and the target."""
    check_names(settings.parts or (), _PARTS, "part")
    unmet = {part: need for part, need in _NEEDS.items() if not issubclass(settings.recipe(need[0]).kind, need[1])}
    for part, (role, kind) in unmet.items():
        if part in (settings.parts or ()):
            raise JetsurfError(f"the part {part} needs a {kind.noun} as the {role}")
    return [part for part in _PARTS if part in (settings.parts or _PARTS) and part not in unmet]


STUDY = Study(SurfSettings, PRESETS, _PARTS, _chosen, has_verdict=True)
