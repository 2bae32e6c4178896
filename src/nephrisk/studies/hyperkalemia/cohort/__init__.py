"""The cohort of a plan's members with chronic kidney disease, from their claims."""

from nephrisk.studies.hyperkalemia.cohort.building import Members, Study, build_members
from nephrisk.studies.hyperkalemia.cohort.products import read_products

__all__ = ["Members", "Study", "build_members", "read_products"]
