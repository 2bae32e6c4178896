"""Adapters from plain tables, OMOP and FHIR to one History. `reading` opens tables, with Ibis; `fhir` needs none."""
