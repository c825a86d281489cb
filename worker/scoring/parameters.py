"""The hand-set numbers of scoring, around the fitted `model`. Strengths and odds are log-odds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Instances. Overlaps are intersection over union.
    same_place: float = 0.3  # the overlap from which candidates compete for one place
    same_thing: float = 0.5  # and from which they show one thing, so that a counter-example applies
    prominent: float = 0.2  # of the photo's sides, from which a place's size and position count
    hopeless: float = -8  # the strength below which a place is not scored, and the odds for not reported
    exact: float = 0.9  # the correlation of a picture with itself
    certain: float = 12  # the odds of a place that was taught from this very picture
    contradicted: float = -2.2  # the odds of a rival from which a learned reference gives way to it
    few_labels: float = 3  # a classifier of so few, or of so few regions, is trusted less
    few_regions: float = 60
    proposals: int = 3  # labels that a classifier, or the network, may name with no match

    # Categories
    labels: int = 32  # that are scored, besides those asked for
    lead: float = 4  # odds for each factor of e over the strongest rival
    enough_on_a_grid: float = 0.14  # the mean vote at which a label needs no lead
    enough_of_a_network: float = 0.24  # whose tokens give even strangers clear winners


PARAMETERS = Parameters()
