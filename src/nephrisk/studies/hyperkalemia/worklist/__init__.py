"""The care manager's list: current members on any day, by the action that they need."""
