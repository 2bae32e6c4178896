"""How the Model was chosen: the leaderboard, the price of choosing, and events against terms."""

from collections.abc import Mapping

import pandas as pd

from nephrisk.report import Block, Column, Table, formats
from nephrisk.report.targets import labelled
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.studies.prognosis.results import Fit
from nephrisk.words import years

_LEADERS = 10


def learner_blocks(fit: Fit, published: Mapping[str, pd.DataFrame]) -> list[Block]:
    """`published` has the leaderboard and the selection."""
    board, failed = labelled(published["leaderboard"]), fit.leaderboard["mean_brier"].isna()
    blended = (board["selected"] & board["weight"].isna()).any()
    learners = board["learner"].nunique() - int(blended)
    winner = "The weighted mix of them" if blended else "The one"
    shared = " One choice serves both risks, by the mean of their IPAs." if len(fit.model.parts) == 1 else ""
    return [
        f"The library held {learners:,} learner{'' if learners == 1 else 's'}: candidate ways to turn the predictors "
        "into risks. Each was fitted on random subsamples of 63.2% of the people, and scored on the rest. "
        f"{winner} with the lowest error over the horizons was then fitted on everyone.{shared}",
        _leaderboard(board[~failed]),
        *_failed(board[failed]),
        Table(
            "Accuracy after allowing for the choice of the winner",
            labelled(published["selection"]),
            [
                Column("outcome", "Outcome"),
                Column("winner_brier", "Brier score, as on the leaderboard", formats.brier),
                Column("adjusted_brier", "Brier score, after allowing", formats.brier),
                Column("winner_ipa", "IPA, as on the leaderboard", formats.percent),
                Column("adjusted_ipa", "IPA, after allowing", formats.percent),
            ],
            note="Means over the horizons. The best of many learners is partly the luckiest, so its own score flatters "
            "it. The figures after allowing for that are the fairer guide. Other tables don’t make this allowance.",
        ),
        _events(fit),
    ]


def _leaderboard(board: pd.DataFrame) -> Table:
    rank = board.groupby("outcome").cumcount() + 1
    shown = board.assign(rank=rank)[(rank <= _LEADERS) | board["selected"] | (board["weight"] > 0)]
    mixed = board["weight"].between(0, 1, inclusive="neither").any()
    more = f" The first {_LEADERS} are shown; leaderboard.csv has all." if len(shown) < len(board) else ""
    return Table(
        "Leaderboard",
        shown,
        [
            Column("rank", "Place", formats.count),
            Column("learner", "Learner"),
            Column("splits", "Subsamples", formats.count),
            Column("mean_brier", "Mean Brier score", formats.fixed(5)),
            *([Column("weight", "Weight", formats.percent)] if mixed else []),
        ],
        note="Lower is better, and the model is in bold. A learner with fewer subsamples was dropped once it was far "
        f"behind.{more}",
        group="outcome",
        strong="selected",
    )


def _failed(board: pd.DataFrame) -> list[Block]:
    if board.empty:
        return ["No learner failed."]
    board = board.assign(note=board["note"].str.removeprefix("failed: "))
    causes = board.groupby(["outcome", "note"], sort=False)["learner"].agg(", ".join).reset_index()
    columns = [Column("learner", "Learners"), Column("note", "Why")]
    return [Table("Learners that failed, and so could not win", causes, columns, group="outcome")]


def _events(fit: Fit) -> Table:
    frame = labelled(fit.events_per_term)
    spans = [
        f"{low:g}" if low == high else f"{low:g} to {high:g}"
        for low, high in frame[["fewest_terms", "most_terms"]].to_numpy(float)
    ]
    return Table(
        f"Were there enough events within {years(fit.model.horizons[-1])}?",
        frame.assign(
            span=spans, enough=["too few" if few else "enough" for few in frame["too_few"]], why="a forest has no terms"
        ),
        [
            Column("outcome", "Outcome"),
            Column("span", "Terms in the library’s learners", str),
            Column("winner_terms", "Terms in the winner", formats.count),
            Column("enough", "Events"),
        ],
        note=f"Each term is one number to estimate. With under {EVENTS_PER_TERM} events a term by the last horizon, a "
        "model tends to follow chance patterns. A forest is held to the simplest learner’s terms.",
        strong="too_few",
        why="why",
    )
