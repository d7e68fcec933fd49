"""JetClass's ROOT layout into padded arrays, beside `weaver-core`'s reader."""

from functools import partial

import awkward as ak
import numpy as np
import uproot
from measuring import Contender, compare

import jetsurf
from jetsurf.io.writing import jetclass_columns
from jetsurf.jets.arrange import Ragged

FILE_JETS = {"paper": 100_000, "small": 5000}  # a file of JetClass has 100,000
BASKET_JETS = 5000


def write(path, jets):
    """Compressed as JetClass is, and like it without `part_pt`."""
    with uproot.recreate(path, compression=uproot.LZ4(4)) as file:
        for start in range(0, len(jets), BASKET_JETS):
            columns = jetclass_columns(jets[start : start + BASKET_JETS], jets.classes)
            del columns["part_pt"]
            arrays = {name: ak.unflatten(*x) if isinstance(x, Ragged) else x for name, x in columns.items()}
            if not start:
                types = {name: x.type.content if isinstance(x, ak.Array) else x.dtype for name, x in arrays.items()}
                file.mktree("tree", types)
            file["tree"].extend(arrays)


def rows(bench, size):
    from weaver.utils.data.fileio import _read_root
    from weaver.utils.data.tools import _pad

    path, count = bench.scratch / f"jetclass-{size}.root", min(FILE_JETS[size], len(bench.jets))
    if not path.exists():
        write(path, bench.jets[:count])
    with uproot.open(path) as file:
        labels = file["tree"].keys(filter_name="label_*")

    def with_awkward(x, slots):
        return ak.to_numpy(ak.values_astype(ak.fill_none(ak.pad_none(x, slots, clip=True), 0), "float32"))

    def theirs(pad, _):
        """The same columns as ours, but unchecked, unsorted and cut to 128 constituents."""
        table = _read_root(str(path), ["part_px", "part_py", "part_deta", "part_dphi", "jet_eta", *labels])
        pt, deta = np.hypot(table["part_px"], table["part_py"]), table["part_deta"] * np.sign(table["jet_eta"])
        label = np.stack([ak.to_numpy(table[name]) for name in labels]).argmax(axis=0)
        return [pad(x, 128) for x in (pt, deta, table["part_dphi"])], label

    works = {"weaver": partial(theirs, _pad), "ak.pad_none": partial(theirs, with_awkward)}
    works["ours"] = lambda _: jetsurf.read(path, features="kin")
    works["weaver"](count)  # numba compiles in the first call
    compare(f"reading ROOT, {size}", [Contender(name, "float32", work, count) for name, work in works.items()])
