"""What the journeys share: the console as a user handles it, and a photo to show it."""

import base64
import io
import math
import zipfile
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from tests.live import wait_for
from tests.pictures import clutter, encode, logo, paste

# Dispatches a drop or a paste of files, as the browser does for the user.
_HAND_OVER = """([type, files]) => {
  const transfer = new DataTransfer();
  for (const [name, data] of files) {
    transfer.items.add(new File([Uint8Array.from(atob(data), (byte) => byte.charCodeAt())], name));
  }
  const options = { bubbles: true, cancelable: true, dataTransfer: transfer, clipboardData: transfer };
  document.body.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, options));
}"""


@cache
def photo():
    """A scene of 640 x 480 with Acme and Globex in it, and the box of each."""
    scene = clutter(1)
    boxes = {
        "Acme": paste(scene, logo(1), (170, 170), 0.9),
        "Globex": paste(scene, logo(2), (460, 310), 0.8, 20),
    }
    return scene, boxes


def acme_at(seconds):
    return 20 + 75 * seconds, 40, 120, 120


@cache
def clip(container="webm", codec="libvpx"):
    """Two seconds: Acme drifts to the right for the first 1.2, and the untaught mark 3 stands still."""
    pytest.importorskip("av")
    from tests.scans.clips import RATE, encode

    ground, acme, frames = clutter(2, (480, 270)), logo(1), []
    paste(ground, logo(3), (380, 180), 0.6)
    for number in range(2 * RATE):
        frame = ground.copy()
        if number < 1.2 * RATE:
            paste(frame, acme, (acme_at(number / RATE)[0] + 60, 100), 0.5)
        frames.append(np.asarray(frame))
    return encode(frames, container, codec, options={"b": "2M", "deadline": "realtime"})


def teach(server, collection, image, label, name="mark.png", **fields):
    files = {"file": (name, image if isinstance(image, bytes) else encode(image))}
    url = f"/v1/collections/{collection}/references"
    return server.http.post(url, files=files, data={"label": label, **fields}).raise_for_status().json()


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in files.items():
            packed.writestr(name, data)
    return archive.getvalue()


def sides(box):
    return [box[side] for side in ("x", "y", "width", "height")]


def names_are_legible(page):
    """Each lies inside the picture, and covers no other."""
    measure = "(all) => all.map((each) => each.getBoundingClientRect().toJSON())"
    frame, *tags = page.locator(".frame, .tag:visible").evaluate_all(measure)

    def shared(a, b):
        sides = ("left", "right"), ("top", "bottom")
        return math.prod(max(0, min(a[end], b[end]) - max(a[start], b[start])) for start, end in sides)

    inside = all(shared(tag, frame) > 0.98 * shared(tag, tag) for tag in tags)
    return inside and not any(shared(*pair) for pair in combinations(tags, 2))


class Console:
    def __init__(self, page, server, collection):
        self.page, self.server, self.collection, self.faults = page, server, collection, []
        self._jobs = set()
        self.dialog = page.get_by_role("dialog").last
        self.found = page.locator(".result .name")
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._logged)
        page.on("request", self._requested)
        # Playwright takes over file dialogs a moment after it gets a listener: too late for a key press.
        page.on("filechooser", lambda _: None)

    def _logged(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.url.startswith((self.server.url, "blob:", "data:")):
            self.faults.append(f"asked another host: {request.url}")

    def open(self, page):
        self.page.goto(f"{self.server.url}/#/c/{self.collection}/{page}")
        return self.settled()

    def tab(self, name):
        self.page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
        self.heading(name).wait_for()
        return self.settled()

    def settled(self):
        self.page.locator("main:not([inert]) h1").wait_for()
        return self.page

    def job_ended(self):
        """Waits for the job that was just started, for as long as it may take, compiling included."""

        def unseen():
            jobs = self.server.http.get("/v1/jobs", params={"collection": self.collection}).json()["items"]
            return [job for job in jobs if job["id"] not in self._jobs]

        for job in wait_for(unseen):
            self._jobs.add(self.server.finished(job)["id"])

    def heading(self, name):
        return self.page.get_by_role("heading", name=name, exact=True)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def choose(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)

    def hand_over(self, files, how="drop"):
        """`files` maps names to bytes."""
        self.page.evaluate(
            _HAND_OVER, [how, [(name, base64.b64encode(files[name]).decode()) for name in files]]
        )

    def recognize_photo(self, name="photo.png"):
        self.open("recognize")
        self.hand_over({name: encode(photo()[0])})
        self.page.locator(".result").nth(1).wait_for()
        return self.page

    def place(self, element, width):
        """Where an element lies over the picture, in pixels of a picture that wide."""
        element.wait_for()
        # Found and measured in one step, since each frame of a video replaces its marks.
        inner = element.evaluate_all("([one]) => one.getBoundingClientRect().toJSON()")
        outer = self.page.locator(".frame").last.bounding_box()
        shown = inner["x"] - outer["x"], inner["y"] - outer["y"], inner["width"], inner["height"]
        return [value * width / outer["width"] for value in shown]

    def drag(self, box, width):
        """Draw a box, given in pixels of a picture that wide, from its far corner to its near one."""
        frame = self.page.locator(".frame").last.bounding_box()
        x, y, across, down = (value * frame["width"] / width for value in box)
        self.page.mouse.move(frame["x"] + x + across, frame["y"] + y + down)
        self.page.mouse.down()
        self.page.mouse.move(frame["x"] + x, frame["y"] + y, steps=3)
        self.page.mouse.up()

    def send(self, method, path="", **options):
        """Change the collection behind the page's back, as another tab would."""
        reply = self.server.http.request(method, f"/v1/collections/{self.collection}{path}", **options)
        return reply.raise_for_status()

    def get(self, path="", **query):
        """What the API says of the collection."""
        return self.server.http.get(f"/v1/collections/{self.collection}{path}", params=query).json()

    def labels(self):
        return {label["name"]: label["references"] for label in self.get("/labels")["items"]}
