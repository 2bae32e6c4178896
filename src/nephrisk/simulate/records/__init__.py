"""Raw health records of a region whose people are followed forward in time."""

from nephrisk.simulate.records.coding import draw_diagnoses, draw_procedures
from nephrisk.simulate.records.course import Course
from nephrisk.simulate.records.labs import draw_labs
from nephrisk.simulate.records.layouts import Records


def draw_records(course: Course) -> Records:
    return Records(course, draw_labs(course), draw_diagnoses(course), draw_procedures(course))
