"""What an operator runs on a whole store: backup, restore and check."""
