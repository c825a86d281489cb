"""The hand-set numbers of the network's opinion, around the fitted weights of `opinion`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    centring: float = 0.8  # of the references' mean embedding, which is taken off before comparing
    regions: int = 3  # of a label, whose similarities are averaged
    proposals: int = 3  # labels with no vote that are considered, for a photo or a crop
    unvoted: float = -6  # the least odds that a vote counts as
    overruled: float = -20  # odds below which a correction has spoken
    beside_a_model: float = 0.25  # its say, where a classifier has learnt which part of whole photos counts
    large: float = 1.5e6  # pixels of a photo, from which one pass no longer sees its small things
    small: float = 0.1  # of such a photo's area: a place with less is cropped
    settled: float = 5  # odds from which a place is not worth a crop
    hopeless: float = -4  # and below which it is not
    most_doubted: float = 1  # where crops go first
    margin: float = 0.05  # around a crop, of its sides


PARAMETERS = Parameters()
