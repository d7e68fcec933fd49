"""Small files that claim huge sizes are refused by a process that may not take 1 GB."""

import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import finish, start

READ_UNDER_A_CAP = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
import jetsurf
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        jetsurf.read(path, columns={"pt": 0, "deta": 1, "dphi": 2} if path.suffix == ".npy" else None)
    except jetsurf.JetsurfError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_claimed_sizes_are_refused_at_once(tmp_path):
    for name, shape in {"a": (10**12, 40, 4), "b": (10, 10**9, 4), "c": (10**9, 40, 4), "d": (10, 40, 10**8)}.items():
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.create_dataset("data", shape, np.float32, chunks=(1, 1, 1))
            file.create_dataset("pid", shape[:1], np.int8, chunks=(1,))
    with (tmp_path / "e.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": True, "shape": (10**9, 40, 3)})
    for name, offsets in {"f": [0, 20_000_000], "g": [*range(8000), 300_000]}.items():
        lists = pa.ListArray.from_arrays(offsets, np.ones(offsets[-1], np.float32))
        pq.write_table(pa.table({"pt": lists, "deta": lists, "dphi": lists}), tmp_path / f"{name}.parquet")
    expected = [
        "jets is past the limit",
        "constituents in one jet is past the limit",
        "claims 640,000,000,000 bytes",
        "features is past the limit",
        "claims 480,000,000,000 bytes",
        "20,000,000 constituents in one jet is past the limit",
        "292,001 constituents in one jet is past the limit",
    ]
    lines = finish(start("-c", READ_UNDER_A_CAP, tmp_path)).splitlines()
    assert [message in line for message, line in zip(expected, lines, strict=True)] == [True] * 7, lines
