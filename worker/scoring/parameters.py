"""The hand-set numbers of scoring, around the fitted weights of `evidence`. Odds are log-odds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Candidates. Overlaps are intersection over union.
    contested: float = 0.22  # overlap from which two become allies or rivals
    same_place: float = 0.5  # overlap from which a correction or a counter-example applies
    exact: float = 0.9  # correlation of a picture with itself
    most_loose: float = 1  # of the log of loose support over the rest: more comes from a neighbouring copy
    ample_support: float = 4.5  # as a log: more only means that the photo is larger
    doubtful: float = -6  # odds below which a place is not reported

    # Votes and a classifier, for instances
    boxed_trust: float = 0.55  # the classifier's share of the odds
    whole_trust: float = 0.92  # the same where references are whole photos, whose templates show the backdrop
    few_labels: float = 3  # a model of so few is trusted less: a stranger's matches have nowhere else to fall
    few_regions: float = 60
    unvoted: float = -4  # the least odds that a vote counts as
    doubt: float = 0.12  # of the best vote's odds below 0: with no good vote, the query is likely a stranger
    most_overruled: float = 3  # by the classifier: a reference like no other gets little weight in training
    surroundings: float = 2.5  # the classifier's window in a large photo, over the side of a boxed place

    # Categories
    labels: int = 32  # that are scored, besides those asked for
    lead: float = 4  # odds for each factor of e over the strongest rival
    enough_on_a_grid: float = 0.14  # the mean vote at which a label needs no lead
    enough_of_a_network: float = 0.24  # whose tokens give even strangers clear winners


PARAMETERS = Parameters()
