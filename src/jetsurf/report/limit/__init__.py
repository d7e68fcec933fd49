"""The words and figures of the limit study. Its templates use these names too."""

from jetsurf.report.limit.answers import answer, score_names, where_it_loses
from jetsurf.report.limit.drawings import figures
from jetsurf.report.limit.inputs import features_table, state_inputs
from jetsurf.report.limit.numbers import format_share, format_standing
from jetsurf.report.limit.sculpting import sculpted_scores, sculpting_table
from jetsurf.report.wording import state_pt_difference
from jetsurf.stats.estimate import format_bound, format_rejection

__all__ = [
    "HEADING",
    "answer",
    "features_table",
    "figures",
    "format_bound",
    "format_rejection",
    "format_share",
    "format_standing",
    "score_names",
    "sculpted_scores",
    "sculpting_table",
    "state_inputs",
    "state_pt_difference",
    "where_it_loses",
]

HEADING = "How far are taggers from the best possible one?"
