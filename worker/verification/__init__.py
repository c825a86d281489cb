"""Verification: matches -> local consistency -> affine fit -> alignment -> comparison of pixels.

Keypoints propose and pixels decide: a small or plain logo has two or three matches, as has any text by
chance. Budgets count failures, cell by cell, so work grows with what is there and a thing fares alike alone
and in a crowd.
"""
