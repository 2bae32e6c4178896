"""A ranked list of patients, of any study, as the files that a nurse or care manager works from."""

from nephrisk.web.worklist.files import PreviousList, write_list
from nephrisk.web.worklist.view import Action, Chart, Field, Results, View, ranked

__all__ = ["Action", "Chart", "Field", "PreviousList", "Results", "View", "ranked", "write_list"]
