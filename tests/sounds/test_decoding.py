import struct

import numpy as np
import pytest

from insignia.errors import Invalid, TooLarge, UnsupportedMedia
from tests import pictures
from tests.sounds.made_up import RATE, encode, sound, take
from worker.features import spectrogram
from worker.media.sounds import decoding

SONG = sound(50, (None, 1), ("warbler", 2))


@pytest.mark.parametrize(
    ("format", "subtype", "rate", "gains"),
    [
        ("WAV", "PCM_U8", 8000, [1]),
        ("WAV", "ULAW", 11025, [1]),
        ("WAV", "PCM_24", 96000, [1, 1]),
        ("WAV", "FLOAT", 44100, [32768]),
        ("WAV", "PCM_16", 44100, [0, 1]),
        ("WAV", "PCM_16", 44100, [1, -1]),
        ("WAVEX", "PCM_16", 48000, [1, 0.5, 1, 0, 0.2, 0.2]),
        ("RF64", "PCM_32", 32000, [0.01]),
        ("FLAC", "PCM_16", 44100, [1, 1]),
        ("OGG", "VORBIS", 44100, [1, 1]),
        ("OGG", "OPUS", 48000, [1]),
        ("MP3", None, 44100, [1, 1]),
        ("MP3", None, 16000, [1]),
    ],
)
def test_any_format_rate_gain_and_channels_give_the_same_answer(field, format, subtype, rate, gains):
    clean, found = field.hear(encode(SONG)), field.hear(encode(SONG, format, subtype, rate, gains))
    assert list(found) == list(clean) == ["warbler"]
    assert found["warbler"].score == pytest.approx(clean["warbler"].score, abs=0.1)
    (segment,) = found["warbler"].segments
    assert (segment.start, segment.end) == pytest.approx((1, 3), abs=0.3)


def test_an_offset_and_broken_samples_are_passed_over(field):
    broken = SONG.copy()
    broken[[100, 200]] = np.nan, np.inf
    assert list(field.hear(encode(broken, subtype="FLOAT"))) == ["warbler"]
    assert list(field.hear(encode(SONG / 10 + 0.5))) == ["warbler"]


def test_a_recorder_that_never_finished_its_header_loses_nothing():
    data = bytearray(encode(SONG))
    data[4:8] = data[40:44] = b"\xff" * 4
    assert decoding.decode(bytes(data), 10).width == 3


def test_the_spectrogram_is_the_same_in_any_blocks_and_keeps_the_power():
    samples = np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE).astype(np.float32)
    whole = spectrogram.spectrogram([samples])
    assert whole.sum(axis=0) == pytest.approx(0.5, rel=0.01)
    assert set(whole.argmax(axis=0)) == {spectrogram.FILTERS[:, round(1000 * 1024 / RATE)].argmax()}
    assert np.allclose(spectrogram.spectrogram(np.split(samples, [10, 700, 5001])), whole, atol=1e-6)


@pytest.mark.parametrize("format", ["WAV", "WAV GSM610", "FLAC", "OGG", "MP3"])
def test_an_excerpt_is_that_part_of_the_whole(tmp_path, format):
    (path := tmp_path / "sound").write_bytes(encode(sound(1, ("knock", 2), ("engine", 2)), *format.split()))
    whole, part = decoding.decode(path.read_bytes(), 10), decoding.excerpt(path.read_bytes(), 2.5, 1)
    assert part.width == 1
    expected = whole.values[:, round(2.5 * whole.scale) : round(3.5 * whole.scale)].mean(axis=1)
    assert np.allclose(part.values.mean(axis=1), expected, rtol=0.2, atol=1e-4)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "OGG", "MP3"])
def test_a_long_recording_is_refused_before_decoding(format, monkeypatch):
    data = encode(SONG, format)
    assert decoding.decode(data, 3.2).width == pytest.approx(3, abs=0.1)
    monkeypatch.setattr(decoding, "spectrogram", lambda _: pytest.fail("it was decoded"))
    with pytest.raises(TooLarge, match=r"limit of 2\.5 seconds.*--max-seconds"):
        decoding.decode(data, 2.5)


def test_the_limit_holds_for_a_header_that_gives_no_length():
    data = bytearray(encode(SONG, "FLAC"))
    data[22:26] = bytes(4)
    assert decoding.decode(bytes(data), 4).width == 3
    with pytest.raises(TooLarge):
        decoding.decode(bytes(data), 2)


def test_many_channels_at_a_high_rate_count_towards_the_limit():
    with pytest.raises(TooLarge, match="8 channels"):
        decoding.decode(encode(np.zeros(RATE // 2), "FLAC", rate=192000, gains=[1] * 8), 1)


WAV = take("engine", 0)


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (b"", Invalid, "empty"),
        (b"label,path\n", UnsupportedMedia, "not a sound"),
        (pictures.encode(pictures.logo(1)), UnsupportedMedia, "is an image"),
        (WAV[:20], Invalid, "cut short"),
        (WAV[:44], Invalid, "no samples"),
        (b"OggS" + bytes(100), Invalid, "damaged"),
        (WAV[:24] + struct.pack("<I", 10) + WAV[28:], Invalid, "10 samples a second"),
    ],
    ids=["empty", "text", "image", "half a header", "header", "damaged", "slow"],
)
def test_what_is_no_recording_is_refused_with_its_cause(data, error, cause):
    with pytest.raises(error, match=cause):
        decoding.decode(data, 10)
