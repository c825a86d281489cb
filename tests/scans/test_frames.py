"""Whatever a video was saved as, it is read with a player's times and pixels."""

import io
from fractions import Fraction

import numpy as np
import pytest

av = pytest.importorskip("av")

from insignia.errors import Invalid, TooLarge, UnsupportedMedia  # noqa: E402
from insignia.video import frames  # noqa: E402
from tests.scans import clips  # noqa: E402

PICTURES = [np.ascontiguousarray(clips.scene(pan=8 * n)[:128:, :192]) for n in range(12)]
QUALITY = {
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=1"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "20", "b": "0"},
    "libsvtav1": {"preset": "11", "crf": "20"},
    "mpeg2video": {"b": "3M", "bf": "2"},
    "mpeg4": {"b": "3M"},
}


def read(data, start=0, **limits):
    with frames.opened(io.BytesIO(data), **limits) as video:
        return list(video.frames(start)), video.container.warnings()


def differ(one, other):
    return np.abs(one.astype(float) - other).mean()


@pytest.mark.parametrize(
    ("format", "codec"),
    [
        ("mp4", "libx264"),
        ("mov", "libx265"),
        ("matroska", "libsvtav1"),
        ("webm", "libvpx-vp9"),
        ("avi", "mpeg4"),
        ("avi", "libx264"),
        ("mpegts", "mpeg2video"),
        ("mpegts", "libx264"),
        ("vob", "mpeg2video"),
    ],
)
def test_each_container_and_codec_gives_the_same_frames(format, codec):
    shown, warnings = read(clips.encode(PICTURES, format, codec, options=QUALITY.get(codec)))
    assert [each.time for each in shown] == pytest.approx(np.arange(12) / 25, abs=1e-3)
    assert shown[-1].end == pytest.approx(12 / 25, abs=1e-3)
    assert max(differ(each.rgb(), picture) for each, picture in zip(shown, PICTURES, strict=True)) < 6
    assert not warnings


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_rotation_is_applied(turns, flip):
    data = clips.encode(PICTURES[:2], setup=lambda stream: stream.set_display_rotation(90 * turns, flip))
    frame, expected = read(data)[0][0], np.rot90(PICTURES[0], turns)[:, :: -1 if flip else 1]
    assert frame.size == expected.shape[1::-1]
    assert differ(frame.rgb(), expected) < 5
    assert np.corrcoef(frame.grey().ravel(), expected.mean(axis=2).ravel())[0, 1] > 0.97


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_pixels_that_are_not_square_are_stretched(format):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    frame = read(
        clips.encode([np.ascontiguousarray(each[:, ::2]) for each in PICTURES], format, setup=squeeze)
    )[0][0]
    assert frame.size == frame.grey().shape[::-1] == (192, 128)
    assert differ(frame.rgb(), PICTURES[0]) < 8


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
@pytest.mark.parametrize("first", [0, 600])
def test_a_variable_rate_and_a_late_first_timestamp_give_a_players_times(format, first):
    times = [0, 0.02, 0.05, 0.5, 0.54, 2.0, 2.1, 2.14]
    shown, warnings = read(clips.encode(PICTURES[:8], format, times=[first + each for each in times]))
    assert [each.time for each in shown] == pytest.approx(times, abs=1e-3)
    assert [each.end for each in shown[:-1]] == pytest.approx(times[1:], abs=1e-3)
    assert not warnings


def test_joined_broadcasts_play_on_although_their_clock_starts_again():
    part = clips.encode(PICTURES * 3, "mpegts")
    assert [each.time for each in read(part + part)[0]] == pytest.approx(np.arange(72) / 25, abs=1e-3)


def test_interlaced_fields_become_one_picture_without_combs():
    woven = [PICTURES[n].copy() for n in range(0, 12, 2)]
    for picture, later in zip(woven, PICTURES[1::2], strict=True):
        picture[1::2] = later[1::2]
    options = {"flags": "+ildct+ilme", "b": "8M", "field_order": "tt"}
    shown, _ = read(clips.encode(woven, "mpegts", "mpeg2video", options=options))
    assert [each.time for each in shown] == pytest.approx(np.arange(6) / 25, abs=1e-3)
    assert differ(shown[2].rgb()[::2], shown[2].rgb()[1::2]) < 0.5 * differ(woven[2][::2], woven[2][1::2])


@pytest.mark.parametrize(("height", "tag"), [(128, 1), (720, 2)])
def test_the_colour_matrix_is_the_tagged_one_or_that_of_its_size(height, tag):
    green = np.full((height, 720, 3), (30, 200, 40), np.uint8)
    stored = av.VideoFrame.from_ndarray(green, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
    stored.colorspace = tag
    data = clips.encode(
        [green, stored], setup=lambda stream: setattr(stream.codec_context, "colorspace", tag)
    )
    assert differ(read(data)[0][1].rgb(), green) < 3


@pytest.mark.parametrize("format", ["mp4", "matroska", "avi", "mpegts"])
def test_a_file_cut_short_gives_what_it_has_and_says_so(format):
    data = clips.encode(PICTURES * 5, format, **({"movflags": "+faststart"} if format == "mp4" else {}))
    shown, warnings = read(data[: len(data) * 6 // 10])
    assert 20 < len(shown) < 45
    assert "cut short" in warnings[0]


def test_a_file_cut_before_its_index_is_explained():
    with pytest.raises(Invalid, match="cut short before its index"):
        read(clips.encode(PICTURES)[:3000])


def test_sound_that_outlasts_the_picture_is_no_sign_of_a_cut():
    assert not read(clips.encode(PICTURES, "matroska", sound=(np.zeros(32_000), 16_000)))[1]


@pytest.mark.parametrize(
    "text",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {}\n"],
)
def test_a_playlist_is_refused_although_what_it_names_is_there(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "part.ts").write_bytes(clips.encode(PICTURES, "mpegts"))
    with pytest.raises(UnsupportedMedia):
        read(text.format("part.ts").encode())


def test_the_limits_hold_also_where_the_header_is_silent():
    with pytest.raises(TooLarge, match=r"192 x 128.*--max-video-pixels"):
        read(clips.encode(PICTURES), max_pixels=20_000)
    for data in clips.encode(PICTURES), clips.encode(PICTURES, "matroska", live="1"):
        with pytest.raises(TooLarge, match="--max-video-seconds"):
            read(data, max_seconds=0.3)


@pytest.mark.parametrize("format", ["mp4", "mpegts", "avi"])
def test_skipping_ahead_gives_the_frames_that_reading_through_gives(format):
    data = clips.encode(PICTURES * 12, format)
    whole, rest = read(data)[0], read(data, 3.01)[0]
    assert [each.time for each in rest] == [each.time for each in whole[75:]]
    assert not differ(rest[0].rgb(), whole[75].rgb())
    with frames.opened(io.BytesIO(data)) as video:
        picked = [frame for _, frame in video.frames_at([5.3, 0.1, 2.5])]
    assert [differ(each.rgb(), whole[at].rgb()) for each, at in zip(picked, (2, 62, 132), strict=True)] == [
        0
    ] * 3


def part(pictures, first=0, **muxing):
    return clips.encode(pictures, "mpegts", times=[first + n / 25 for n in range(len(pictures))], **muxing)


def by_content(shown):
    """The number of the picture that each frame shows, and its time in frames."""
    small = [each[::8, ::8] for each in PICTURES]
    return [
        (np.argmin([differ(f.rgb()[::8, ::8], each) for each in small]), round(f.time * 25)) for f in shown
    ]


@pytest.mark.parametrize("m2ts", "01")
@pytest.mark.parametrize("later", [0, 200, 50_000])
def test_joined_broadcasts_are_read_whole_whatever_their_clocks_and_stream_ids(later, m2ts):
    ids = 256, 256, 700, 256, 900
    parts = [
        part(
            PICTURES[2 * n : 2 * n + 2] * 9,
            later * (n % 2) + 100,
            mpegts_start_pid=str(id),
            mpegts_m2ts_mode=m2ts,
        )
        for n, id in enumerate(ids)
    ]
    shown, warnings = read(b"".join(parts), max_seconds=10)
    assert by_content(shown) == [(2 * (n // 18) + n % 2, n) for n in range(90)] and not warnings


def test_a_joined_broadcast_is_found_beyond_what_ffmpeg_probes():
    noise = np.random.default_rng(0).integers(0, 256, (8, 128, 192, 3), np.uint8)
    long = clips.encode([*noise] * 50, "mpegts", options={"crf": "8", "preset": "ultrafast", "g": "1"})
    shown, _ = read(long + part(PICTURES * 2, mpegts_start_pid="700") + long)
    assert len(long) > 6e6 and by_content(shown[400:424]) == [(n % 12, 400 + n) for n in range(24)]
    assert len(shown) == 824


@pytest.mark.parametrize("muxing", [{}, {"mpegts_m2ts_mode": "1"}])
def test_a_slide_that_is_held_for_long_is_no_join(muxing):
    times = [0, 2, 17, 137]
    shown, _ = read(clips.encode(PICTURES[:4], "mpegts", times=times, options={"bf": "0"}, **muxing))
    assert [each.time for each in shown] == pytest.approx(times, abs=1e-3)


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_a_late_start_does_not_count_against_the_limit(format):
    times = np.arange(8) / 2
    shown, warnings = read(clips.encode(PICTURES[:8], format, times=list(50_000 + times)), max_seconds=10)
    assert [each.time for each in shown] == pytest.approx(times, abs=1e-3) and not warnings


SWATCHES = np.array([(15, 70, 210), (85, 105, 150), (220, 25, 125), (150, 150, 150), (40, 160, 60)])


def tagged(signal, weights, matrix, transfer=2, primaries=2):
    """The swatches as ten bits. `weights` turn a signal from 0 to 1 into luma and two differences."""
    planes = np.rint((signal @ np.transpose(weights)) * (876, 896, 896) + (64, 512, 512)).astype(np.uint16)
    frame = av.VideoFrame(16 * len(signal), 16, "yuv444p10le")
    for plane, values in zip(frame.planes, planes.T, strict=True):
        plane.update(np.tile(np.pad(values.repeat(16), (0, plane.line_size // 2 - frame.width)), 16))

    def setup(stream):
        context, stream.pix_fmt = stream.codec_context, "yuv444p10le"
        context.colorspace, context.color_trc, context.color_primaries = matrix, transfer, primaries

    (shown,) = read(clips.encode([frame], setup=setup, options={"crf": "1"}))[0]
    assert np.corrcoef(shown.grey()[8, 8::16], planes[:, 0])[0, 1] > 0.99
    return shown.rgb()[8, 8::16]


def ycbcr(red, blue):
    luma = np.array([red, 1 - red - blue, blue])
    return [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def test_hdr_is_shown_in_the_colours_of_sdr_and_keeps_its_highlights():
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light, weights = (
        ((SWATCHES / 255 + 0.055) / 1.055) ** 2.4 @ np.transpose(to_bt2020),
        ycbcr(0.2627, 0.0593),
    )
    scene = (light * 0.203) ** (1 / 1.2)
    hlg = np.where(
        scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073
    )
    cones = light @ np.transpose([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
    ictcp = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
    for given in (pq(light), weights, 9, 16), (hlg, weights, 9, 18), (pq(cones), ictcp, 14, 16):
        assert differ(tagged(*given, 9), SWATCHES) < 5
    whites = tagged(pq(np.outer([1, 2, 5], np.ones(3))), weights, 9, 16, 9)[:, 1].astype(int)
    assert whites[0] > 220 and np.diff(whites).min() > 3


@pytest.mark.parametrize(
    ("matrix", "weights"),
    [
        (8, [(0.25, 0.5, 0.25), (-0.25, 0.5, -0.25), (0.5, 0, -0.5)]),
        (12, ycbcr(0.2126, 0.0722)),
        (10, ycbcr(0.2627, 0.0593)),
    ],
)
def test_rare_colour_matrices_are_read(matrix, weights):
    assert differ(tagged(SWATCHES / 255, weights, matrix), SWATCHES) < 2


def test_a_colour_matrix_that_cannot_be_read_is_named():
    with pytest.raises(UnsupportedMedia, match="colour matrix"):
        tagged(SWATCHES / 255, ycbcr(0.2126, 0.0722), 11)
