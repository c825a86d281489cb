"""The temporal extension (thesis 5.4): recordings in place of pictures, and segments in place of boxes."""
