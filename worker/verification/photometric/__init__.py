"""Photometric verification: a region's template is laid over the query, and their pixels are compared."""
