"""The temporal extension (thesis 5.4): recordings in place of pictures, and segments in place of boxes.

A query is judged in overlapping passages, each as if sent alone. So scores do not depend on a recording's
length, and training asks the same question as a request.
"""
