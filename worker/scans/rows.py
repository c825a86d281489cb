"""The keys of a scan's stored results, which sort as a reply lists them. Light to import.

A video's rows are grouped by label. Each stretch (a segment or a track) has its head in part 0, and a track's
boxes follow in the parts after it. So a reply of any size is written in one pass, with little in memory.
"""

SEGMENTS, TRACKS = 0, 1
# Labels are numbered from 1, as they appear. The row in ORDER lists their numbers in the order of the totals.
CUTS, ORDER = "000000000", "000000001"
# These start with a letter, and so lie after the results. PICTURES lists the numbers of the kept pictures.
EDITS, PICTURES = "edits", "index"


def group(label: int, section: int) -> str:
    return f"{label:08d}{section}"


def key(group: str, stretch: int, part: int = 0) -> str:
    return f"{group}{stretch:09d}{part:06d}"


def stretch(key: str) -> int:
    return int(key[-15:-6])


def picture(number: int) -> str:
    return f"picture{number:012d}jpeg"


def file(position: int) -> str:
    return f"{position:012d}"
