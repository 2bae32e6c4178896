"""`nephrisk describe`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import Columns, Exact, Force, MinCount, Option, OutFolder, Recode, documented, parse_numbers
from nephrisk.api.sources import Sources, distinct, named_sources
from nephrisk.errors import InputError

if TYPE_CHECKING:
    from nephrisk.studies.description.study import Description


@documented
def describe(
    cohorts: Annotated[
        Sources,
        Option(
            "COHORT...",
            "A cohort table.",
            python="A file or data frame, a list of them, or a mapping from names to them.",
            positional=True,
            many=True,
        ),
    ],
    out: OutFolder = None,
    *,
    horizons: Annotated[
        Sequence[float],
        Option("YEARS", "The horizons, in years, at which to give observed risks.", parse=parse_numbers),
    ] = (2, 5),
    columns: Columns = None,
    recode: Recode = None,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
) -> "Description":
    """Describe cohorts side by side: baseline characteristics (Table 1), event rates and observed risks.

    Rates are per 100 person-years. Risks are Aalen-Johansen estimates, overall and by stage, albuminuria and age.

    Returns:
        A `Description`, whose `frames` are the exact tables.
    """
    from nephrisk.api.results import ResultFolder, file_name, reported
    from nephrisk.disclosure import Disclosure
    from nephrisk.stats.follow_up import check_horizons
    from nephrisk.studies.description.report import description_report
    from nephrisk.studies.description.study import describe_cohorts
    from nephrisk.tables import read_cohort

    if not (files := named_sources(cohorts, "cohort")):
        raise InputError("There is nothing to describe. Give one or more cohort tables.")
    years, disclosure = check_horizons(horizons).tolist(), Disclosure(min_count, exact)
    folder = ResultFolder(describe, locals(), [source for _, source in files])
    read = [read_cohort(source, [], columns=columns, recode=recode) for _, source in files]
    result = describe_cohorts(dict(zip(distinct([name for name, _ in files]), read, strict=True)), years, disclosure)
    if out is not None:
        typed = [file_name(source, f"{name}.csv") for name, source in files]
        run = folder.run([(name, each.table.checksum) for name, each in zip(typed, read, strict=True)], cohorts=typed)
        folder.write(result.tables(), description_report(result), run)
    return reported(result, description_report)
