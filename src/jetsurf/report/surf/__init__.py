"""The words and figures of the SURF study."""

from jetsurf.report.surf.answers import answer, state
from jetsurf.report.surf.drawings import figures, lines

__all__ = ["DRAWS_OPTIMA", "HEADING", "answer", "figures", "lines", "state"]

HEADING = "How far is the tagger from the best possible one?"
DRAWS_OPTIMA = True
