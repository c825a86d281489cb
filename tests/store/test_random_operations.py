"""Random operations, upkeep and restarts on two hosts in turn, against a model of plain dictionaries."""

import os
import shutil
from collections import Counter
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from insignia.errors import NotFound
from tests.store import samples
from tests.store.places import collect, stored

NAME = "things"
LABELS = st.sampled_from(["a", "A", "b", "c/é"])
REFERENCES = st.builds(
    samples.reference,
    st.integers(0, 3),
    st.lists(LABELS, max_size=2, unique=True),
    st.lists(LABELS, max_size=2),
    st.sampled_from([4, 30, 80]),
)
CHOICE = st.integers(0, 100)

with_references = precondition(lambda self: self.known)
with_labels = precondition(lambda self: self.label_counts())


@dataclass
class Known:
    data: bytes
    regions: dict  # box -> (labels, template, descriptors)

    @classmethod
    def of(cls, new):
        found = [samples.codes(channel, entries) for channel, entries in new.entries.items()]
        regions = {
            region.box: (set(region.labels), region.template, set().union(*(each[n] for each in found)))
            for n, region in enumerate(new.regions)
        }
        return cls(new.data, regions)

    @property
    def labels(self):
        return set().union(*(labels for labels, _, _ in self.regions.values()))

    @property
    def identity(self):
        return self.data, {box: labels for box, (labels, _, _) in self.regions.items()}


class Machine(RuleBasedStateMachine):
    def __init__(self, place):
        super().__init__()
        self.place = place
        self.writer, self.reader, self.laggard = map(place.open, "abc")
        samples.create(self.writer)
        self.known, self.pruning = {}, None

    def teardown(self):
        try:
            self.agrees(self.laggard)
            samples.assert_tidy(self.writer)
            self.agrees(self.reader)
        finally:
            self.place.close()

    def label_counts(self):
        return Counter(label for known in self.known.values() for label in known.labels)

    def a_reference(self, choice):
        return list(self.known)[choice % len(self.known)]

    def a_label(self, choice):
        listed = self.writer.labels.page(NAME).items
        return listed[choice % len(listed)]

    @rule(batch=st.lists(REFERENCES, min_size=1, max_size=3))
    def teach(self, batch):
        for new, (taught, created) in zip(batch, self.writer.adder.add(NAME, batch), strict=True):
            twins = [id for id, known in self.known.items() if known.identity == Known.of(new).identity]
            if twins:
                assert not created and taught.id in twins
            else:
                assert created and taught.id not in self.known
                self.known[taught.id] = Known.of(new)

    @with_references
    @rule(choice=CHOICE)
    def delete(self, choice):
        id = self.a_reference(choice)
        self.writer.references.delete(NAME, id)
        del self.known[id]
        with pytest.raises(NotFound):
            self.reader.references.get(NAME, id)

    @with_references
    @rule(choice=CHOICE, new=REFERENCES)
    def edit(self, choice, new):
        id = self.a_reference(choice)
        assert self.writer.adder.replace(NAME, id, new).id == id
        self.known[id] = Known.of(new)

    @with_labels
    @rule(choice=CHOICE, name=LABELS)
    def rename_or_merge(self, choice, name):
        label = self.a_label(choice)
        assert self.writer.labels.edit(NAME, label.id, name).name == name
        for known in self.known.values():
            for labels, _, _ in known.regions.values():
                if label.name in labels:
                    labels.remove(label.name)
                    labels.add(name)

    @with_labels
    @rule(choice=CHOICE)
    def delete_label(self, choice):
        label = self.a_label(choice)
        self.writer.labels.delete(NAME, label.id)
        for id, known in list(self.known.items()):
            known.regions = {
                box: region for box, region in known.regions.items() if region[0] != {label.name}
            }
            for labels, _, _ in known.regions.values():
                labels.discard(label.name)
            if not known.regions:
                del self.known[id]

    @rule()
    def prune(self):
        """Takes two steps, so that other operations fall between its basis and its commit."""
        if not self.pruning:
            snapshot = self.reader.snapshot(NAME)
            covered = [found for known in self.known.values() for _, _, found in known.regions.values()]
            self.pruning = snapshot.basis, samples.halved(snapshot), covered
            return
        (basis, batches, covered), self.pruning = self.pruning, None
        self.writer.rewriter.replace_entries(basis, batches)
        for found in covered:
            found -= {code for code in found if code[1] % 2}

    @rule(steps=st.lists(st.sampled_from(["flush", "merge", "save_regions"]), min_size=1, max_size=3))
    def upkeep(self, steps):
        actions = {
            "flush": lambda name: self.writer.flusher.flush(name, fullness=0),
            "merge": self.writer.merger.merge,
            "save_regions": self.writer.flusher.save_regions,
        }
        for step in steps:
            actions[step](NAME)

    @rule(empty_cache=st.booleans())
    def restart(self, empty_cache):
        self.writer.close()
        if empty_cache and self.place.urls:
            shutil.rmtree(self.writer.root)
        self.writer = self.place.open(self.writer.root.name)

    @rule()
    def catch_up(self):
        self.agrees(self.laggard)

    @precondition(lambda self: len(self.known) > 5)
    @rule()
    def start_again(self):
        self.writer.collections.delete(NAME)
        samples.create(self.writer)
        self.known, self.pruning = {}, None

    @invariant()
    def the_other_host_agrees_and_writes_next(self):
        self.agrees(self.reader)
        self.writer, self.reader = self.reader, self.writer

    def agrees(self, store):
        snapshot, counts = store.snapshot(NAME), self.label_counts()
        assert samples.indexed(snapshot) == {id: known.regions for id, known in self.known.items()}
        listed = store.references.page(NAME).items
        assert [(r.id, set(r.labels)) for r in listed] == [(id, k.labels) for id, k in self.known.items()]
        labels = store.labels.page(NAME).items
        assert {label.name: label.references for label in labels} == counts
        assert all(snapshot.label_id(label.name) == int(label.id) for label in labels)
        shown = store.collections.get(NAME)
        descriptors = sum(len(found) for k in self.known.values() for _, _, found in k.regions.values())
        assert (shown.references, shown.labels, shown.descriptors) == (len(listed), len(counts), descriptors)
        collect(store)
        assert set(stored(store, "originals").values()) == {known.data for known in self.known.values()}


def test_the_store_agrees_with_the_model(new_place, small_write_buffer):
    run_state_machine_as_test(
        lambda: Machine(new_place()),
        settings=settings(
            max_examples=int(os.environ.get("STORE_EXAMPLES", 6)),
            stateful_step_count=25,
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
