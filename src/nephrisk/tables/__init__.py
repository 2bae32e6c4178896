"""Read, check and write users' tables. The only place that knows file formats and column spellings."""

from nephrisk.tables.cohort import Cohort, is_simulated, read_cohort, refuse_problems
from nephrisk.tables.columns import has_variable
from nephrisk.tables.outcomes import Outcome, read_outcome
from nephrisk.tables.output import check_output, output_file, output_files, output_folder
from nephrisk.tables.persons import check_ids
from nephrisk.tables.reading import Source, read_table
from nephrisk.tables.recoding import Recoding
from nephrisk.tables.spellings import column_key
from nephrisk.tables.table import Table
from nephrisk.tables.units import quantity
from nephrisk.tables.values import Values, read_values
from nephrisk.tables.variables import describe_variable
from nephrisk.tables.writing import write_table

__all__ = [
    "Cohort",
    "Outcome",
    "Recoding",
    "Source",
    "Table",
    "Values",
    "check_ids",
    "check_output",
    "column_key",
    "describe_variable",
    "has_variable",
    "is_simulated",
    "output_file",
    "output_files",
    "output_folder",
    "quantity",
    "read_cohort",
    "read_outcome",
    "read_table",
    "read_values",
    "refuse_problems",
    "write_table",
]
