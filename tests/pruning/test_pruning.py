import numpy as np
import pytest

from insignia.errors import Conflict
from insignia.models import PruneOptions, TrainOptions
from tests.pruning.shop import LONE, MARKS, NAME, photo
from worker.jobs.runner import Interrupted
from worker.learning import training
from worker.learning.examples import Example
from worker.options import Options
from worker.pruning import filtering, job
from worker.pruning.rounds import validation_set
from worker.pruning.vocabulary import Vocabulary
from worker.verification import pose


def test_the_index_shrinks_to_the_target_and_every_label_is_still_found(whole, pruned):
    target = whole.collection.descriptors // 8
    assert 0.9 * target < pruned.collection.descriptors <= target
    assert pruned.collection.index_bytes < whole.collection.index_bytes / 4
    assert pruned.records() < whole.records()
    assert pruned.collection.model.pruned
    for method in ("auto", "snn", "vote"):
        assert [pruned.best(mark, method) for mark in MARKS.values()] == list(MARKS)
    assert pruned.best(4) == LONE


def test_each_round_reports_accuracy_against_atoms(whole, pruned, rounds):
    atoms = [each["atoms"] for each in rounds]
    assert len(rounds) == 3
    assert atoms[0] > atoms[1] > atoms[2] == len(Vocabulary.of(pruned.snapshot))
    assert rounds[0]["descriptors"] == whole.collection.descriptors
    assert rounds[-1]["descriptors"] == pruned.collection.descriptors
    assert min(each["top1"] for each in rounds) > 0.9


def test_what_recurs_is_kept_and_clutter_goes(whole, pruned):
    def clutter(shop):
        snapshot, lone = shop.snapshot, int(shop.label_id(LONE))
        (entries,) = snapshot.entries("sift")
        trained = np.array([lone not in snapshot.labels_of(region) for region in entries.region])
        return np.mean(pose.position(entries.pose[trained])[0] > 0.5)

    assert clutter(pruned) < 0.03 < 0.2 < clutter(whole)


def test_undoing_restores_every_descriptor_and_a_model(whole, pruned):
    assert pruned.prune(undo=True).status == "succeeded"
    assert pruned.records() == whole.records()
    assert not pruned.collection.model.pruned
    assert pruned.best(1, "snn") == "ash"


@pytest.mark.parametrize("until", [0.2, 0.6, 0.98])
def test_a_cancelled_undo_changes_nothing(pruned, until):
    def cancel(done, message):
        if done > until:
            raise Interrupted

    before = pruned.collection
    with pytest.raises(Interrupted):
        job.undo(pruned.store, Options(), NAME, cancel)
    assert pruned.collection == before


def test_undoing_keeps_what_changed_meanwhile(pruned):
    taught = []

    def meddle(done, message):
        if done not in taught and (done == 0.5 or not taught):
            taught.append(done)
            pruned.teach(f"new {len(taught)}", photo(4 + len(taught), 50))
        if 0.3 < done < 0.4 and pruned.snapshot.label_id("birch"):
            pruned.store.labels.delete(NAME, pruned.label_id("birch"))

    job.undo(pruned.store, Options(), NAME, meddle)
    assert [pruned.best(mark) for mark in (1, 5, 6)] == ["ash", "new 1", "new 2"]
    assert [each.label for each in pruned.collection.model.figures.labels] == ["ash", "cedar"]


def test_mirror_lasts_and_figures_say_when_pruning_flatters_them(pruned):
    def figures():
        return pruned.collection.model.figures.mirror, pruned.collection.model.figures.cross_validated

    assert figures() == (False, False)
    training.train(pruned.store, pruned.snapshot, Options(), TrainOptions(mirror=True))
    assert figures() == (True, False)
    pruned.prune(atoms=120)
    assert figures() == (True, False)
    pruned.prune(undo=True)
    assert figures() == (True, True)


def test_with_a_validation_set_the_figures_are_of_it_alone(pruned, monkeypatch):
    monkeypatch.setattr("worker.pruning.rounds.validation_set", lambda examples: frozenset([0]))
    assert pruned.prune(atoms=120).result["held_out"] == 1
    figures = pruned.collection.model.figures
    assert figures.cross_validated and [each.label for each in figures.labels] == ["ash"]


def test_with_nothing_to_remove_or_bring_back_nothing_changes(whole):
    version = whole.snapshot.version
    (only,) = whole.prune(atoms=10**9).result["rounds"]
    assert only["descriptors"] == whole.collection.descriptors
    assert whole.prune(undo=True).status == "succeeded"
    assert whole.snapshot.version == version


def test_pruning_again_by_atoms_keeps_what_changed_meanwhile(pruned):
    taught, birch = [], pruned.label_id("birch")

    def meddle(done, message):
        if done > 0.1 and not taught:
            taught.append(pruned.teach("larch", photo(5, 50)))
            pruned.store.labels.delete(NAME, birch)

    result = job.prune(pruned.store, Options(), NAME, PruneOptions(atoms=120), meddle)
    assert result.rounds[-1].atoms == 120
    assert pruned.store.references.get(NAME, taught[0].id).descriptors == taught[0].descriptors
    assert [pruned.best(1), pruned.best(5)] == ["ash", "larch"]
    assert pruned.snapshot.label_id("birch") is None


def test_a_cancelled_job_changes_nothing(whole):
    def cancel(done, message):
        if message.startswith("Round 2"):
            raise Interrupted

    version = whole.snapshot.version
    with pytest.raises(Interrupted):
        job.prune(whole.store, Options(), NAME, PruneOptions(atoms=100), cancel)
    assert whole.snapshot.version == version


def test_a_collection_without_a_trainable_label_is_refused(whole):
    for label in MARKS:
        whole.store.labels.delete(NAME, whole.label_id(label))
    assert "Teach more of each label" in whole.prune(atoms=10).error


def test_labels_share_the_budget_however_unequal_their_worth(whole):
    vocabulary = Vocabulary.of(whole.snapshot)
    owner = whole.snapshot.regions.label_set[vocabulary.regions]
    worth = np.random.default_rng(0).random(len(vocabulary)) + owner
    costs = np.ones_like(vocabulary.sizes)
    kept = filtering.choose(vocabulary, worth, costs, 40)
    for each in np.unique(owner):
        assert sorted(worth[kept & (owner == each)]) == sorted(worth[owner == each])[-10:]
    with pytest.raises(Conflict, match="at least 4"):
        filtering.choose(vocabulary, worth, costs, 3)


@pytest.mark.parametrize(
    ("target", "ratio", "budgets"),
    [(1000, 0.3, []), (999, 0.3, [999]), (125, 0.45, [500, 250, 125]), (125, 0, [125])],
)
def test_rounds_take_equal_steps(target, ratio, budgets):
    assert job.schedule(1000, target, ratio) == budgets


def test_files_are_held_out_evenly_and_only_when_there_are_enough():
    examples = [Example(group, (1 + group % 10,), (), None) for group in range(120)]
    assert sorted(group % 10 for group in validation_set(examples)) == sorted(2 * list(range(10)))
    assert not validation_set(examples[:100])
