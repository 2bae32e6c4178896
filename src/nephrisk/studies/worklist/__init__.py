"""Who needs what this week: every current patient, with their risks and the action that those call for."""
