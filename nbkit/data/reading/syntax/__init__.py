"""How text spells records, numbers, dates and gaps."""
