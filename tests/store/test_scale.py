"""No request costs in proportion to the references or labels. Work is counted here, never timed."""

import sys
import tracemalloc
from dataclasses import replace

import pytest
from sqlalchemy import Pool, event

from index_store.read import reader
from index_store.store import Store
from tests.store import samples
from tests.store.samples import reference

FEW, MANY = 20, 2000


def _recognize(store, _):
    snapshot = store.snapshot("things")
    names = [snapshot.label_name(label) for label in snapshot.labels_of(5)]
    return names, snapshot.label_id("label 7"), snapshot.templates([5]), snapshot.model.meta


REQUESTS = {
    "recognize": _recognize,
    "teach": lambda store, _: samples.teach(store, 1, ["new", "common"]),
    "teach again": lambda store, _: samples.teach(store, 1, ["new", "common"]),
    "show a reference": lambda store, id: (
        store.references.get("things", id),
        store.references.original("things", id),
    ),
    "edit": lambda store, id: store.adder.replace("things", id, reference(2, ["common"])),
    "set metadata": lambda store, id: store.references.revise(
        "things", id, lambda old: old.model_copy(update={"metadata": {"a": 1}})
    ),
    "delete": lambda store, id: store.references.delete("things", id),
    "list collections": lambda store, _: store.collections.page(),
    "list references": lambda store, _: store.references.page("things", after="3", limit=10),
    "list by common label": lambda store, _: store.references.page("things", label="common", limit=10),
    "list by rare label": lambda store, _: store.references.page("things", label="label 9", limit=10),
    "list counter-examples": lambda store, _: store.references.page("things", background=True, limit=10),
    "list labels": lambda store, _: store.labels.page("things", limit=10),
    "list later labels": lambda store, _: store.labels.page("things", after="label 9", limit=1),
    "rename a label": lambda store, _: store.labels.edit("things", "2", "everywhere"),
    "delete a label": lambda store, _: store.labels.delete("things", "9"),
    "merge labels": lambda store, _: store.labels.edit("things", "8", "label 3"),
}


def _costs(root, count):
    """For each request and another process's next recognition: SQLite's steps, Python's calls, and bytes."""
    steps, calls, costs = [0], [0], {}

    def step():
        steps[0] += 1

    def call(*_):
        calls[0] += 1

    def watch(connection, *_):
        connection.set_progress_handler(step, 1)

    with Store(root) as store, Store(root) as other:
        samples.create(store)
        batch = [reference(100 + n, [f"label {n}", "common"], size=2) for n in range(count)]
        batch[10:] = (replace(new, data=b"one file is quicker to store") for new in batch[10:])
        id = store.adder.add("things", batch)[4][0].id
        store.flusher.flush("things", fullness=0)
        store.flusher.save_regions("things")
        store.models.save("things", store.snapshot("things"), {}, {}, list(range(1, count + 2)))
        _recognize(store, id), _recognize(other, id)
        event.listen(Pool, "checkout", watch)
        for name, request in REQUESTS.items():
            steps[0] = calls[0] = 0
            tracemalloc.start()
            sys.setprofile(call)
            try:
                request(store, id)
                if name != "merge labels":  # after which each process goes through the model's labels once
                    _recognize(other, id)
            finally:
                sys.setprofile(None)
            costs[name] = steps[0], calls[0], tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        event.remove(Pool, "checkout", watch)
    return costs


@pytest.fixture(scope="module")
def costs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "REFRESH_SECONDS", 3600)
        return [_costs(tmp_path_factory.mktemp("scale"), count) for count in (FEW, MANY)]


@pytest.mark.parametrize("name", REQUESTS)
def test_a_hundred_times_the_references_and_labels_cost_no_more(costs, name):
    (few_steps, few_calls, few_bytes), (steps, calls, size) = (each[name] for each in costs)
    assert 0 < steps < few_steps + MANY / 10
    assert 0 < calls < few_calls + MANY / 2
    assert size < few_bytes + 8 * MANY
