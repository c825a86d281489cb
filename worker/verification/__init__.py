"""Geometric verification: matches -> local consistency -> affine fit -> alignment -> clues."""
