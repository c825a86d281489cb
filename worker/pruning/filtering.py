"""Spatial atom filtering (thesis 6.2.3): what each atom is worth to a classifier, and which to keep."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from insignia.errors import Conflict
from worker import strategies
from worker.encodings.base import Vector, normalise
from worker.features.base import Scheme
from worker.learning import ridge
from worker.learning.examples import Example, trainable
from worker.observation import Observation
from worker.pruning.vocabulary import Vocabulary, atom_keys

Doubles = NDArray[np.float64]

_MOST_ATOMS = 4096  # of an example: the rest hold next to nothing of its length
_FLOOR = 3.0  # see `normalise`: the chance matches of a photo that matched nothing stay weak
_PRIOR = 1.0  # what is expected of an atom counts this much, beside what was seen of it


def over_atoms(vocabulary: Vocabulary, scheme: Scheme, observation: Observation) -> Vector:
    """Equation 6.1, with a row for each atom. For rigid things it is the geometrically consistent form."""
    keys, values = [], []
    for channel, matches in observation.matches.items():
        k = matches.region.shape[1]
        value = (matches.region >= 0) * (1 - np.arange(k, dtype=np.float32) / k)
        if strategies.of(scheme).traits.rigid:
            value *= observation.clusters[channel].consistency * matches.weight
        keys.append(atom_keys(matches.region[value > 0], matches.pose[value > 0]))
        values.append(value[value > 0])
    touched, atom = np.unique(np.concatenate(keys), return_inverse=True)
    sums = np.bincount(atom, np.concatenate(values)).astype(np.float32)
    kept = np.sort(np.argsort(-sums)[:_MOST_ATOMS])
    rows = np.searchsorted(vocabulary.keys, touched[kept]).astype(np.int32)
    return Vector(rows, normalise(sums[kept, None], 0.5, _FLOOR))


def criterion(vocabulary: Vocabulary, examples: Sequence[Example], vectors: Sequence[Vector]) -> Doubles:
    """Equation 6.6, over the weights that agree with an atom's labels: for its own, against the others.

    An atom that speaks for a label which it does not show would help the classifier, but mislead the vote.
    """
    labels = np.array(list(trainable(list(examples))))
    if not any(len(vector.keys) for vector in vectors):
        return np.zeros(len(vocabulary))
    truth = _indicator([example.labels for example in examples], labels)
    weights = ridge.fit(vectors, truth, np.array([example.group for example in examples])).weights
    regions, region = np.unique(vocabulary.regions[weights.keys], return_inverse=True)
    shown = _indicator([vocabulary.index.labels_of(each) for each in regions], labels)
    weight = weights.values[:, 0]
    agrees = (shown[region, weights.labels] > 0) == (weight > 0)
    return np.bincount(weights.keys, agrees * np.square(weight), len(vocabulary)).astype(np.float64)


def _indicator(label_sets: list[tuple[int, ...]], labels: NDArray[np.int64]) -> sparse.csr_array:
    known = set(labels.tolist())
    binarizer = MultiLabelBinarizer(classes=labels, sparse_output=True)
    return sparse.csr_array(binarizer.fit_transform([known.intersection(each) for each in label_sets]))


def worth(vocabulary: Vocabulary, rho: Doubles) -> Doubles:
    """The criterion for each descriptor that an atom takes, plus what is usual for its region and its sort.

    A few references match few of the atoms that later photos will, and a label on voting has no weights.
    """

    def relative(groups: NDArray[np.int64]) -> Doubles:
        rate = np.bincount(groups, rho)[groups] / np.bincount(groups, vocabulary.sizes)[groups]
        return np.asarray(rate / mean + 0.01, np.float64)

    mean = max(rho.sum() / vocabulary.descriptors, 1e-30)
    expected = relative(vocabulary.regions) * relative(vocabulary.sorts)
    return np.asarray(rho / vocabulary.sizes / mean + _PRIOR * expected, np.float64)


def choose(
    vocabulary: Vocabulary, worth: Doubles, costs: NDArray[np.int64], budget: int
) -> NDArray[np.bool_]:
    """Flag the atoms to keep. Labels get equal parts of the budget, and pass on what they cannot use.

    One ranking of all atoms would spend it on the labels that are easy already.
    """
    owner = vocabulary.index.regions.label_set[vocabulary.regions]
    ranked = np.lexsort((-worth, owner))
    before = np.cumsum(costs[ranked]) - costs[ranked]
    first = np.diff(owner[ranked], prepend=-1) != 0
    turn = before - np.maximum.accumulate(before * first)
    if (least := costs[ranked[first]].sum()) > budget:
        raise Conflict(f"That is too little to leave every label a patch. Keep at least {least}.")
    order = ranked[np.argsort(turn, kind="stable")]
    kept = np.zeros(len(vocabulary), np.bool_)
    kept[order[np.cumsum(costs[order]) <= budget]] = True
    return kept
