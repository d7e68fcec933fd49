"""The words and figures of the limit study."""

from jetsurf.report.limit.answers import answer
from jetsurf.report.limit.drawings import figures, lines

__all__ = ["HEADING", "answer", "figures", "lines"]

HEADING = "How well can these classes be told apart, and can that limit be trusted?"
