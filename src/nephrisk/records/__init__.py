"""Health records, plain or OMOP, from files or a database, as one set of Ibis tables.

with open_records(folder_or_url, site_map) as records:
    labs = records.labs(["potassium"])
    found = records.source.fetch(labs.table.filter(labs.is_test("potassium")).group_by("person_id").agg(...))

Dates are whole days since 1970, in columns named `day` or `*_day`. Nothing is read until it is asked for.
"""

from nephrisk.records.history import NEVER, as_date, as_day
from nephrisk.records.labs import Labs
from nephrisk.records.reading import Records, open_records
from nephrisk.records.site_map import SiteMap, read_site_map

__all__ = ["NEVER", "Labs", "Records", "SiteMap", "as_date", "as_day", "open_records", "read_site_map"]
