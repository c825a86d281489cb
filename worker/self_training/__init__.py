"""Self-training: sure finds in photos that have no labels become references of their own."""
