"""What a column can be to a jet, and which columns of a file are what."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from jetsurf.io.tables.parts import Computed
from jetsurf.jets.features import STANDARD

# In order of preference.
COORDINATES: tuple[tuple[str, ...], ...] = (
    ("pt", "deta", "dphi"),
    ("px", "py", "deta", "dphi"),
    ("pt", "eta", "phi"),
    ("px", "py", "pz"),
)
COORDINATE_ROLES = ("pt", "deta", "dphi", "eta", "phi", "px", "py", "pz")
PARTICLE_ROLES = (*COORDINATE_ROLES, "mask", "pileup_weight")
SELF_NAMED = (*COORDINATE_ROLES, "mask", "jet_eta", "jet_phi", "label")  # a column of such a name needs no mapping
LINK_ROLES = ("jet_index", "constituent_index", "constituent_id")
WEIGHT, EVENT = "weight", "event"
PDG_ID = "pdg_id"
FEATURE_ROLES = (*STANDARD, PDG_ID)
OWN_FEATURE = "part_"  # this and any name is the role of a further column per constituent
ROLES = (*SELF_NAMED, "pileup_weight", *LINK_ROLES, WEIGHT, EVENT, *FEATURE_ROLES)

Roles = Mapping[str, str]


@dataclass(frozen=True)
class Naming:
    """The columns of one collection of jets or constituents in a layout, as the `columns` option would give them."""

    layout: str
    roles: Roles = field(default_factory=dict)
    collection: str = ""
    classes: Sequence[str] = ()  # that its labels number
    usually_mev: bool = False
    computed: Mapping[str, Computed] = field(default_factory=dict)  # columns that its roles name, and the file lacks
    prefix: str | None = None  # of the constituents' columns, where the coordinates' names do not show it


def is_feature(role: str) -> bool:
    return role in FEATURE_ROLES or role.startswith(OWN_FEATURE)


def coordinate_sets(roles: Collection[str]) -> list[tuple[str, ...]]:
    return [each for each in COORDINATES if set(each) <= set(roles)]


def self_named(columns: Collection[str]) -> dict[str, str]:
    return {role: name for role in SELF_NAMED for name in (role, f"part_{role}") if name in columns}
