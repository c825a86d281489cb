"""The numbers that decide what is learned."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    max_rounds: int = 5
    max_per_label: int = 30  # learned references
    batch_size: int = 100  # photos or key frames, after which what they showed is taught

    min_score: float = 0.75
    max_rival_score: float = 0.1  # of any other label at the same place
    rival_overlap: float = 0.3  # intersection over union, from which two outlines are one place

    look_alike_score: float = 0.9  # that another label gets on a label's own reference
    range_score: float = 0.25  # the mean of the same in a sample of labels, from which all are one range
    range_sample: int = 48
    range_questions: int = 25  # of the sample, at most, that are asked about

    min_side: int = 24  # pixels
    min_visible: float = 0.85  # share of the outline that lies in the photo
    min_tie: float = 0.3  # correlation with the user's own reference, once aligned
    max_likeness: float = 0.93  # of a new crop to one that is kept
    max_likeness_to_struck: float = 0.85

    margin: float = 0.12  # of a crop's mean side: context, so that the features on its rim are found
    detail_reach: float = 0.04  # of its mean side, around the reference's edges, in which it stays sharp
    max_crop_side: int = 560  # mean side; a larger one would be reduced for describing anyway


PARAMETERS = Parameters()
