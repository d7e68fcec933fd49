"""`jetsurf.Jets`, as users get it: the container, which knows no file format, with a way to write it."""

from typing import Self

from jetsurf.base.files import PathLike
from jetsurf.io.writing import write
from jetsurf.jets import container


class Jets(container.Jets):
    __doc__ = container.Jets.__doc__

    @classmethod
    def of(cls, jets: container.Jets) -> Self:
        """The same jets. No array is copied."""
        return cls.__new__(cls).replace(**vars(jets))

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write Parquet or ROOT in JetClass's columns, or OmniLearned's HDF5, by the name's ending."""
        write(self, path, overwrite=overwrite)
