"""Jets to Parquet and ROOT in JetClass's columns, and to OmniLearned's HDF5.

Every exported jet lies along η = φ = 0 and has massless constituents, whatever its class and source.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.io.layouts.omnilearn import EXACT_PT
from jetsurf.io.layouts.own import stored_names
from jetsurf.io.stream import CHUNK, Census, JetStream
from jetsurf.io.tables.table import DESCRIPTION_KEY, dump_description
from jetsurf.jets import Jets, kinematics, pdg
from jetsurf.jets.arrange import Ragged
from jetsurf.jets.classes import JETCLASS_LABELS, class_key
from jetsurf.jets.features import CHARGE, FEATURE_SETS, IMPACT_PARAMETERS, TYPES

Columns = dict[str, np.ndarray | Ragged]

_OMNILEARNED_IDS = (-211, -13, -11, 0, 11, 13, 22, 130, 211)


def _further_columns(jets: Jets, census: Census) -> dict[str, np.ndarray]:
    """The padded features and the values per jet, by their names in a file."""
    features, per_jet = stored_names("part", census.features), stored_names("jet", census.per_jet)
    columns = {column: jets.features[name] for name, column in features.items()}
    return columns | {column: jets.per_jet[name].astype(census.per_jet[name]) for name, column in per_jet.items()}


def _with_further_lists(columns: Columns, jets: Jets, census: Census) -> Columns:
    further = _further_columns(jets, census).items()
    return columns | {name: Ragged(x[jets.mask], jets.multiplicity) if x.ndim == 2 else x for name, x in further}


def _compact_columns(jets: Jets, classes: Sequence[str]) -> Columns:
    """The least that gives the jets back, for files that only jetsurf reads."""
    counts, mask = jets.multiplicity, jets.mask
    label = jets.labels_in(classes)
    columns: Columns = {
        name: Ragged(x[mask], counts) for name, x in zip(("pt", "deta", "dphi"), jets.columns, strict=True)
    }
    return columns | {f"label_{name}": label == index for index, name in enumerate(classes)}


def jetclass_columns(jets: Jets, classes: Sequence[str]) -> Columns:
    counts, mask = jets.multiplicity, jets.mask
    pt, deta, dphi = (values[mask] for values in jets.columns)
    momenta = dict(zip(("px", "py", "pz", "energy"), kinematics.cartesian(pt, deta, dphi), strict=True))
    rows = np.repeat(np.arange(len(jets)), counts)
    px, py, energy = (np.bincount(rows, momenta[name], len(jets)) for name in ("px", "py", "energy"))
    zeros = np.zeros(len(jets))
    whole = {"pt": np.hypot(px, py), "eta": zeros, "phi": zeros, "energy": energy, "nparticles": counts}
    # All ten of JetClass's labels, in its spelling, since weaver's configurations read them.
    names = {class_key(name): name for name in (*JETCLASS_LABELS, *classes, *JETCLASS_LABELS)}
    label = jets.labels_in(list(names.values()))
    return {
        **{f"part_{name}": Ragged(x, counts) for name, x in ({"pt": pt, "deta": deta, "dphi": dphi} | momenta).items()},
        **{f"jet_{name}": values.astype(np.float32) for name, values in whole.items()},
        **{f"label_{name}": label == index for index, name in enumerate(names.values())},
    }


def write_parquet_pieces(path: Path, pieces: Iterable[Columns], description: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def arrow(column: np.ndarray | Ragged) -> Any:
        if not isinstance(column, Ragged):
            return pa.array(column)
        return pa.ListArray.from_arrays(np.cumulative_sum(column.counts, include_initial=True), column.values)

    tables = (pa.table({name: arrow(column) for name, column in piece.items()}) for piece in pieces)
    first = next(tables)
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
        writer.add_key_value_metadata({DESCRIPTION_KEY: description})


def _write_root(path: Path, pieces: Iterable[Columns], description: str) -> None:
    import awkward as ak
    import uproot

    with path.open("w+b") as raw, uproot.recreate(raw, compression=uproot.ZLIB(1)) as file:
        file[DESCRIPTION_KEY] = description
        tree = None
        for columns in pieces:
            arrays = {name: ak.unflatten(*x) if isinstance(x, Ragged) else x for name, x in columns.items()}
            if tree is None:
                types = {name: x.type.content if isinstance(x, ak.Array) else x.dtype for name, x in arrays.items()}
                tree = file.mktree("tree", types, counter_name=lambda name: "npart")
            tree.extend(arrays)


def omnilearned_options(features: Collection[str]) -> list[str]:
    """Those of its commands that take the columns after the first four."""
    needs = {"--use-pid": FEATURE_SETS["kinpid"], "--use-add": IMPACT_PARAMETERS}
    return [option for option, names in needs.items() if set(names) <= set(features)]


def _omnilearned_features(jets: Jets, options: Collection[str]) -> list[np.ndarray]:
    """By its authors' recipe: the rank of the PDG id, and then tanh d0, its error, tanh dz and its error."""
    columns, own = [], jets.features
    if "--use-pid" in options:
        sign = np.sign(own[CHARGE])
        ids = (sign * pdg.PION, pdg.NEUTRAL_HADRON, pdg.PHOTON, -sign * pdg.ELECTRON, -sign * pdg.MUON)
        number = np.select([own[name] != 0 for name in TYPES], ids)
        columns.append(np.searchsorted(_OMNILEARNED_IDS, number) * jets.mask)
    if "--use-add" in options:
        columns += [np.tanh(own["d0val"]), own["d0err"], np.tanh(own["dzval"]), own["dzerr"]]
    return columns


def _write_omnilearned(path: Path, pieces: Iterator[Jets], census: Census, description: str) -> None:
    import h5py

    slots, options = max(census.slots, 1), omnilearned_options(census.features)
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs[DESCRIPTION_KEY] = description
        exact_pt = file.create_dataset(EXACT_PT, (census.jets, slots), np.float32)
        label = file.create_dataset("pid", (census.jets,), np.int64)
        start = 0
        for piece in pieces:
            jets, rows = piece.with_slots(slots), slice(start, start + len(piece))
            log_pt = np.log(np.where(jets.mask, jets.pt, 1))
            log_pt[jets.pt == 1] = 1e-7  # their loader takes ln pT = 0 for padding
            log_energy = log_pt + np.log(np.cosh(jets.deta))
            data = np.stack([jets.deta, jets.dphi, log_pt, log_energy, *_omnilearned_features(jets, options)], axis=2)
            file.require_dataset("data", (census.jets, *data.shape[1:]), np.float32)[rows] = data
            exact_pt[rows], label[rows] = jets.pt, jets.labels_in(census.classes)
            for name, values in _further_columns(jets, census).items():
                file.require_dataset(name, (census.jets, *values.shape[1:]), values.dtype)[rows] = values
            start = rows.stop


_JETCLASS_WRITERS = {".parquet": write_parquet_pieces, ".root": _write_root}
_ENDINGS = (*_JETCLASS_WRITERS, ".h5", ".hdf5")


def check_ending(path: Path, endings: Iterable[str] = _ENDINGS) -> None:
    if path.suffix.lower() not in endings:
        raise JetsurfError(f"{path}: the name must end in one of {', '.join(endings)}")


def write(
    jets: Jets | JetStream,
    path: files.PathLike,
    *,
    overwrite: bool = False,
    compact: bool = False,
    **notes: Any,
) -> None:
    """Write in the format that the name's ending gives. `notes` join the description stored in the file."""
    path = files.as_path(path)
    check_ending(path)
    files.refuse_existing(path, overwrite)
    source = JetStream.of(jets) if isinstance(jets, Jets) else jets
    census = source.census
    origins = [asdict(origin) for origin in sorted(census.origins)]
    notes |= {key: list(names) for key, names in (("features", census.features), ("per_jet", census.per_jet)) if names}
    description = dump_description({"classes": census.classes, "cap": census.cap, "origins": origins, **notes})
    with files.atomic(path, overwrite=overwrite) as draft:
        pieces = source.in_blocks(2 * CHUNK)
        if writer := write_parquet_pieces if compact else _JETCLASS_WRITERS.get(path.suffix.lower()):
            columns = _compact_columns if compact else jetclass_columns
            writer(draft, (_with_further_lists(columns(x, census.classes), x, census) for x in pieces), description)
        else:
            _write_omnilearned(draft, pieces, census, description)
