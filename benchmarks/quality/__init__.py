"""How often the answers are right, beside what one would use instead."""
