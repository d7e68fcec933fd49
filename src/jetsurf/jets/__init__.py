"""The jet container and its kinematics."""

from jetsurf.jets.classes import class_index
from jetsurf.jets.container import Jets, concatenate

__all__ = ["Jets", "class_index", "concatenate"]
