"""Scans: a video, or a zip of files, recognised as one long job."""
