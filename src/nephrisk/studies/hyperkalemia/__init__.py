"""Next year's risk of hyperkalemia in a health plan's members with chronic kidney disease, from their claims."""
