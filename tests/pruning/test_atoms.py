import base64
import io

import numpy as np
import pytest
from PIL import Image

from insignia.errors import Conflict, NotFound
from tests.pruning.shop import LONE, NAME, WIDTH


def test_atoms_are_crops_of_the_mark_in_the_labels_own_references(pruned):
    atoms = pruned.atoms("ash", 3)
    assert len(atoms) == 3
    assert atoms[0].weight >= atoms[1].weight >= atoms[2].weight > 0
    for atom in atoms:
        assert pruned.store.references.get(NAME, atom.reference).labels == ["ash"]
        assert atom.x + atom.width / 2 < WIDTH / 2
        original = Image.open(io.BytesIO(pruned.store.references.original(NAME, atom.reference)))
        patch = Image.open(io.BytesIO(base64.b64decode(atom.image.removeprefix("data:image/png;base64,"))))
        left, top = int(atom.x), int(atom.y)
        assert patch.size == pytest.approx((atom.width, atom.height), abs=2)
        assert np.array_equal(patch, original.crop((left, top, left + patch.width, top + patch.height)))


def test_atoms_follow_deletions_and_merges(pruned):
    first, *rest = pruned.atoms("ash")
    pruned.store.references.delete(NAME, first.reference)
    assert pruned.atoms("ash") == rest
    both = {atom.reference for atom in rest + pruned.atoms("birch")}
    pruned.store.labels.edit(NAME, pruned.label_id("birch"), "ash")
    assert {atom.reference for atom in pruned.atoms("ash")} == both


def test_a_label_on_voting_has_no_atoms(pruned):
    assert pruned.atoms(LONE) == []


def test_atoms_need_a_model_and_a_label(whole):
    with pytest.raises(Conflict, match="Train the collection"):
        whole.atoms("ash")
    with pytest.raises(NotFound, match="no label"):
        whole.engine.atoms(NAME, "999", 3)
