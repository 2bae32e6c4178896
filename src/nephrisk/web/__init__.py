"""A Model in front of the clinician: the calculator page and the service."""
