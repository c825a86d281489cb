"""Recordings: teaching them, and segments on a spectrogram that play."""

import io
import wave

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.console.driving import teach

RATE = 16000
PITCH = {"warbler": 4000, "engine": 250}

# How far up the spectrogram (0 to 1) the brightest point lies, at a share of its width.
PEAK = """(canvas, along) => {
  const column = canvas.getContext("2d").getImageData(along * canvas.width, 0, 1, canvas.height).data;
  const greens = column.filter((_, at) => at % 4 === 1);
  return 1 - greens.indexOf(Math.max(...greens)) / canvas.height;
}"""


def recording(seed, *parts):
    """A WAV file of two seconds for each part: a label's trill, or quiet for None."""
    rng, time = np.random.default_rng(seed), np.arange(2 * RATE) / RATE
    trill = time + 0.03 * np.sin(2 * np.pi * (6 + rng.random()) * time) / (2 * np.pi * 6)
    swell = 0.35 + 0.25 * np.sin(2 * np.pi * 4 * time)
    samples = np.concatenate([swell * np.sin(2 * np.pi * PITCH.get(part, 0) * trill) for part in parts])
    file = io.BytesIO()
    with wave.open(file, "wb") as output:
        output.setparams((1, 2, RATE, 0, "NONE", ""))
        output.writeframes((32767 * (samples + rng.normal(0, 0.001, len(samples)))).astype("<i2").tobytes())
    return file.getvalue()


@pytest.fixture
def console(visit, server, collection):
    pytest.importorskip("soundfile")
    server.http.put(f"/v1/collections/{collection}", json={"features": "audio"}).raise_for_status()
    for seed in range(3):
        for label in PITCH:
            teach(server, collection, recording(seed, label, None), label, f"{label}.wav")
    return visit(server, collection)


def test_segments_lie_on_the_spectrogram_play_and_can_be_confirmed(console):
    page = console.open("teach")
    console.hand_over({"both.wav": recording(4, "engine", None, "warbler")})
    page.get_by_label("Label", exact=True).fill("warbler")
    console.button("Add a label").click()
    page.get_by_label("Label 2", exact=True).fill("engine")
    console.button("Teach").click()
    expect(console.heading("Taught")).to_be_visible()
    assert console.labels() == {"warbler": 4, "engine": 4}

    console.tab("Recognise")
    console.hand_over({"field.wav": recording(9, None, "warbler", None, None)})
    segment = page.get_by_role("button", name="Play warbler")
    place, plot = segment.bounding_box(), page.locator(".spectrogram").bounding_box()
    start, length = 8 * (place["x"] - plot["x"]) / plot["width"], 8 * place["width"] / plot["width"]
    assert (start, start + length) == pytest.approx((2, 4), abs=0.8)
    expect(page.locator(".lane canvas.heat").first).to_be_visible()
    expect(page.locator(".lane").first).to_have_text("warbler")
    mark = page.get_by_text("4 kHz").bounding_box()
    height = 1 - (mark["y"] + mark["height"] / 2 - plot["y"]) / plot["height"]
    assert page.get_by_role("img", name="Spectrogram").evaluate(PEAK, 3 / 8) == pytest.approx(
        height, abs=0.03
    )

    segment.click()
    player = page.locator("audio")
    expect(player).to_have_js_property("paused", False)
    expect(player).to_have_js_property("paused", True)
    assert player.evaluate("(audio) => audio.played.start(0)") == pytest.approx(start, abs=0.1)
    assert start + length - 0.1 < player.evaluate("(audio) => audio.currentTime") < 8

    console.button("Confirm: warbler").click()
    expect(page.get_by_text("Taught as warbler.")).to_be_visible()
    [excerpt] = [each for each in console.get("/references")["items"] if "excerpt" in each["filename"]]
    assert excerpt["width"] == pytest.approx(length, abs=0.1)


def test_a_correction_that_loses_to_the_taught_recording_leads_to_that(console):
    page = console.open("recognize")
    console.hand_over({"again.wav": recording(0, "warbler", None)})
    console.button("Nothing: warbler").click()
    expect(page.get_by_text("Taught as a counter-example.")).to_be_visible()
    console.button("Open that reference").click()
    expect(console.dialog.get_by_label("Label", exact=True)).to_have_value("warbler")


def test_a_recording_that_only_the_service_decodes_is_answered_and_relabelled(console):
    import soundfile

    old = io.BytesIO()
    soundfile.write(old, *soundfile.read(io.BytesIO(recording(5, None, "engine"))), "MS_ADPCM", format="WAV")
    page = console.open("recognize")
    console.hand_over({"old.wav": old.getvalue()})
    expect(page.get_by_text("This browser cannot play or draw this recording.")).to_be_visible()
    expect(page.locator(".lane")).to_have_text(["engine"])

    teach(console.server, console.collection, old.getvalue(), "engine", "old.wav")
    console.tab("References").locator(".tile", has_text="old.wav").click()
    page.get_by_label("Label", exact=True).fill("tractor")
    console.button("Save").click()
    expect(page.locator(".tile", has_text="old.wav")).to_contain_text("tractor")
