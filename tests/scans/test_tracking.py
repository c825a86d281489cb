"""Cuts and tracks on made frames. Key frames are answered from the truth, so only the following is tested."""

import io
import weakref

import numpy as np
import pytest

pytest.importorskip("av")

from insignia.models import Box, LabelResult, Recognition, RecognizeOptions
from insignia.video import frames
from tests.scans import clips
from tests.scans.clips import scene
from worker.scans import pictures
from worker.scans.tracking import outlines, sampling, shots


def decoded(images):
    with frames.opened(io.BytesIO(clips.encode(images))) as video:
        return list(video.frames())


def cuts(images):
    return [at for at, shown in enumerate(shots.with_cuts(decoded(images))) if shown.after_cut]


def in_focus(frame, x, y, side):
    left, top, width, height = frame.focus or (x, y, side, side)
    return left <= x and top <= y and x + side <= left + width and y + side <= top + height


def follow(truth, images=None, score=lambda number, label: 0.95, **request):
    """`truth` has each frame's things. Gives each frame's appearances, and the frames that were asked."""
    asked = []

    def recognize(frame):
        asked.append(number := round(frame.time * clips.RATE))
        labels = [
            LabelResult(label=name, score=sure, boxes=[Box(x=x, y=y, width=side, height=side, score=sure)])
            for name, x, y, side in truth[number]
            if (sure := score(number, name)) and in_focus(frame, x, y, side)
        ]
        return Recognition(method="vote", labels=labels)

    video = decoded(images or [scene(pan=n, things=things) for n, things in enumerate(truth)])
    tracked_frames = pictures.followed(pictures.key_frames(video, recognize, 2), RecognizeOptions(**request))
    return [tracked.detections for tracked in tracked_frames], asked


def present(shown, label="Ember"):
    return [at for at, things in enumerate(shown) if any(thing.label == label for thing in things)]


def tracks(shown):
    return {thing.track for things in shown for thing in things}


def test_cuts_are_found_to_the_frame_although_a_mark_stays():
    grounds = ["coffee.png"] * 8 + ["rocket.jpg"] * 5 + ["chelsea.png"] * 8
    assert cuts([scene(name, 6 * n, [("Ember", 10, 10, 90)]) for n, name in enumerate(grounds)]) == [8, 13]


def test_a_quick_pan_a_flash_a_blur_and_a_new_thing_are_no_cuts():
    images = [
        scene(
            pan=min(max(24 * (n - 4), 0), 230), blur=4 * (n == 24), things=[("Ember", 9, 9, 200)] * (n > 28)
        )
        for n in range(34)
    ]
    images[18] = np.full_like(images[18], 250)
    assert cuts(images) == []


def test_a_thing_that_moves_and_grows_is_followed_from_its_first_frame_to_its_last():
    truth = [[("Ember", 10 + 5 * n, 20 + n, 60 + n)] * (4 <= n < 56) for n in range(60)]
    shown, asked = follow(truth)
    assert present(shown) == list(range(4, 56))
    assert len(asked) <= len(truth) // 4 and len(tracks(shown)) == 1
    for things, (_, x, y, side) in zip(shown[4:56], (each[0] for each in truth[4:56]), strict=True):
        assert outlines.overlap(things[0].outline, outlines.rectangle(x, y, side, side)) > 0.9


def test_a_thing_that_is_recognised_late_is_followed_back():
    shown, _ = follow(
        [[("Ember", 10 + 2 * n, 50, 90)] for n in range(75)], score=lambda n, _: 0.99 * (n > 58)
    )
    assert present(shown) == list(range(75))


def test_a_track_survives_blur_and_a_brief_cover_but_not_a_long_absence():
    hidden = [*range(31, 43), *range(60, 100)]
    truth = [[("Ember", 10 + 2 * n, 50, 90)] * (n not in hidden) for n in range(120)]
    images = [scene(pan=n, things=things, blur=4 * (14 <= n < 20)) for n, things in enumerate(truth)]
    shown, _ = follow(truth, images)
    assert present(shown) == [*range(60), *range(100, 120)]
    assert len(tracks(shown[:60])) == 1 and len(tracks(shown)) == 2


def test_each_copy_has_its_track_and_none_crosses_a_cut():
    truth = [[("Ember", 20 + n, 20, 70), ("Ember", 120 + n, 20, 70)] for n in range(50)]
    shown, _ = follow(
        truth, [scene("coffee.png" if n < 23 else "rocket.jpg", n, truth[n]) for n in range(50)]
    )
    assert {len(things) for things in shown} == {2}
    assert len(tracks(shown[:23])) == len(tracks(shown[23:])) == 2 and len(tracks(shown)) == 4


def test_a_board_that_changes_ends_one_track_and_starts_another():
    shown, _ = follow([[("Ember" if n < 27 else "Northwind", 100, 50, 100)] for n in range(60)])
    assert (present(shown), present(shown, "Northwind")) == (list(range(27)), list(range(27, 60)))


def test_evidence_adds_up_for_what_stays_and_not_for_what_is_seen_once():
    truth = [[("Ember", 20 + n, 20, 90), ("Northwind", 250 + n, 90, 120)] for n in range(75)]
    shown, _ = follow(truth, score=lambda n, label: 0.42 if label == "Ember" else 0.42 * (n < 15))
    assert (present(shown), present(shown, "Northwind")) == (list(range(75)), [])


def test_a_picture_that_stands_still_is_asked_once_until_something_small_appears():
    truth = [[("Ember", 20, 20, 90)] + [("Northwind", 300, 90, 24)] * (n >= 50) for n in range(90)]
    shown, asked = follow(truth, [scene(things=things) for things in truth])
    assert len(asked) <= 3
    assert (present(shown), present(shown, "Northwind")) == (list(range(90)), list(range(50, 90)))


def test_a_track_ends_where_it_leaves_the_frame_or_the_region():
    truth = [[("Ember", 200 + 8 * n, 50, 80)] for n in range(45)]
    inside = lambda limit: lambda n, _: 0.95 * (280 + 8 * n <= limit)  # noqa: E731
    assert present(follow(truth, score=inside(480))[0])[-1] in range(29, 34)
    assert present(follow(truth, score=inside(400), region=(0, 0, 400, 270))[0])[-1] in (19, 20)


@pytest.mark.parametrize(("period", "moves"), [(29, True), (19, False)])
def test_each_brief_showing_counts_for_its_own_frames(period, moves):
    showings = [(3 + period * n, 30 + 70 * n * moves) for n in range(6)]
    truth = [[("Ember", x, 90, 70) for start, x in showings if 0 <= n - start < 8] for n in range(6 * period)]
    shown, asked = follow(truth)
    assert present(shown) == [n for n, things in enumerate(truth) if things]
    assert len(asked) <= len(truth) / 15 + 2 * len(showings)


def test_what_crosses_the_frame_between_two_key_frames_is_recognised():
    truth = [[("Ember", 20 + 12 * (n - 10), 90, 80)] * (10 <= n < 18) for n in range(40)]
    assert present(follow(truth)[0]) == list(range(10, 18))


def test_colours_are_held_only_up_to_a_number_of_bytes(monkeypatch):
    alive, most = weakref.WeakSet(), 0

    def watched(video):
        nonlocal most
        for frame in video.frames():
            alive.add(frame)
            most = max(most, len(alive))
            yield frame

    data = clips.encode([scene(pan=n) for n in range(120)], times=[n / 60 for n in range(120)])
    monkeypatch.setattr(sampling, "_MOST_BYTES", 4 * 480 * 270 * 1.5)
    with frames.opened(io.BytesIO(data)) as video:
        assert sum(len(each.pyramids) for each in sampling.windows(shots.with_cuts(watched(video)))) == 120
    assert most <= 15
