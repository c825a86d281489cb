import base64
import io

import numpy as np
import pytest
from PIL import Image

from insignia.errors import Invalid
from tests.sounds.made_up import RATE, TAUGHT, encode, sound, take

METHODS = pytest.mark.parametrize("method", ["vote", "snn", "auto"])


def spans(result):
    return np.array([(segment.start, segment.end) for segment in result.segments])


def opened(url):
    return Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,"))))


@METHODS
def test_new_takes_get_their_label_and_strangers_none(field, method):
    for kind in TAUGHT:
        assert list(field.hear(take(kind, 50), method=method)) == [kind]
    assert not field.hear(take("alarm", 50), method=method)
    assert not field.hear(encode(np.random.default_rng(5).normal(0, 0.1, 3 * RATE)), method=method)


@pytest.mark.parametrize(
    "samples",
    [np.zeros(3 * RATE), np.full(3 * RATE, 0.3), sound(0, (None, 12)), sound(0, ("engine", 0.01))],
    ids=["zeros", "constant", "quiet room", "an instant"],
)
def test_silence_gives_no_label_and_teaches_nothing(field, samples):
    assert not field.hear(encode(samples), threshold=0)
    with pytest.raises(Invalid, match="nothing to learn from"):
        field.teach(encode(samples), "hush")


@METHODS
def test_each_label_has_the_segments_in_which_it_sounds(field, method):
    parts = (None, 2), ("warbler", 2), (None, 7), ("engine", 6), (None, 6), ("warbler", 3), (None, 1)
    found = field.hear(encode(sound(51, *parts)), method=method)
    assert set(found) == {"warbler", "engine"}
    assert spans(found["warbler"]) == pytest.approx(np.array([(2, 4), (23, 26)]), abs=0.4)
    assert spans(found["engine"]) == pytest.approx(np.array([(11, 17)]), abs=0.6)
    assert not found["engine"].boxes
    (strip,) = np.asarray(opened(found["engine"].saliency))
    second = len(strip) // 27
    assert strip[12 * second : 16 * second].mean() > 100
    assert strip[: 10 * second].max() == 0


@METHODS
def test_two_sounds_in_one_passage_are_both_found(field, method):
    found = field.hear(encode(sound(52, ("knock", 2.5), ("warbler", 2.5))), method=method)
    assert set(found) == {"knock", "warbler"}
    assert spans(found["knock"])[-1, 1] < 2.9 and spans(found["warbler"])[0, 0] > 2.1


def test_a_call_is_heard_through_steady_noise(field):
    call = sound(53, (None, 2), ("warbler", 2), (None, 1))
    found = field.hear(encode(call + np.random.default_rng(0).normal(0, 0.02, len(call))))
    assert list(found) == ["warbler"]
    assert spans(found["warbler"]) == pytest.approx(np.array([(2, 4)]), abs=0.4)


def test_labels_come_and_go_without_training(field):
    taught = field.teach(take("alarm", 0), "alarm")
    (match,) = field.hear(take("alarm", 0, 2))["alarm"].matches
    assert match.reference == taught.id
    field.store.labels.delete(field.name, str(field.store.snapshot(field.name).label_id("knock")))
    assert not field.hear(take("knock", 50))


def test_a_counter_example_silences_what_it_resembles(field):
    samples = sound(54, ("warbler", 4)) + sound(54, ("alarm", 4)) / 22  # a toy, with a faint whine
    assert list(field.hear(encode(samples))) == ["warbler"]
    field.teach(encode(samples))
    assert not field.hear(encode(samples), method="vote")
    assert not field.hear(encode(samples))
    assert list(field.hear(take("warbler", 50))) == ["warbler"]


def test_recordings_with_several_labels_teach_each_of_them(field):
    for seed in range(6):
        other = TAUGHT[seed % 3]
        field.teach(encode(sound(seed, (other, 2), (None, 1), ("alarm", 2))), other, "alarm")
    field.run("train")
    for kind in ("alarm", *TAUGHT):
        best, *others = field.hear(take(kind, 55)).values()
        assert best.label == kind
        assert all(other.score < best.score - 0.1 for other in others)


def test_a_match_in_a_long_reference_names_its_moment(field):
    field.teach(encode(sound(56, (None, 21), ("alarm", 2), (None, 3)), "FLAC"), "alarm")
    query = encode(sound(56, (None, 1), ("alarm", 2)))
    (match,) = field.hear(query, explain=True)["alarm"].matches
    asked, _, taught, _ = np.transpose(match.pairs)
    assert 0.8 < asked.min() < asked.max() < 3
    assert 20.8 < taught.min() < taught.max() < 23.2


def test_a_copy_under_another_label_is_warned_of(field):
    (warning,) = field.teach(encode(sound(1, ("warbler", 3)), "FLAC"), "wren").warnings
    assert "Near copy" in warning and "'warbler'" in warning
    assert not field.teach(take("alarm", 1), "alarm").warnings


@pytest.mark.parametrize("labels", [(), ("wren",)])
def test_a_correction_of_a_taught_recording_names_the_reference_that_opposes_it(field, labels):
    data = take("alarm", 0)
    first = field.teach(data, "alarm")
    (warning,) = field.teach(data, *labels).warnings
    assert first.id in warning and "'alarm'" in warning
    field.store.references.delete(field.name, first.id)
    assert tuple(field.hear(data)) == labels


def test_atoms_are_stretches_in_which_the_label_sounds(field):
    for seed in range(3):
        field.teach(encode(sound(seed, (None, 12), ("alarm", 2), (None, 2))), "alarm")
    field.run("train")
    atoms = field.engine.atoms(field.name, str(field.store.snapshot(field.name).label_id("alarm")), 2)
    assert len(atoms) == 2
    for atom in atoms:
        assert (atom.x, atom.width) == (8, 8)
        assert opened(atom.image).mode == "RGB"


def test_sounds_can_be_pruned_and_brought_back(field):
    whole = field.store.collections.get(field.name).descriptors
    field.run("prune", descriptors=whole // 2)
    assert field.store.collections.get(field.name).descriptors <= whole // 2
    assert [list(field.hear(take(kind, 50))) for kind in TAUGHT] == [[kind] for kind in TAUGHT]
    field.run("prune", undo=True)
    assert field.store.collections.get(field.name).descriptors == whole


def test_no_segment_or_heat_is_below_the_threshold(field):
    parts = ("warbler", 3), (None, 8), ("warbler", 0.5), (None, 8)
    recording = encode(sound(51, *parts))
    faint, sure = sorted(segment.score for segment in field.hear(recording)["warbler"].segments)
    found = field.hear(recording, threshold=(faint + sure) / 2)["warbler"]
    assert [segment.score for segment in found.segments] == [sure]
    (strip,) = np.asarray(opened(found.saliency))
    assert min(strip[: len(strip) // 3].max(), strip[len(strip) // 2 :].max()) == 0
