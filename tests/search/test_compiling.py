"""What holds for all kernels: their cache follows their sources, and no input takes them out of bounds."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from worker import warm_up
from worker.verification import affine, candidates, consistency, overlap
from worker.verification.grid import Grid
from worker.verification.photometric import warp

ROOT = Path(__file__).parents[2]
CHECKED = ("search/test_kernels.py", "search/test_search.py", "recognition/test_sift.py")
WILD = (np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, 0.0)

KERNEL = """
from kernels.jit import kernel
from index_store.middle import NUMBER

@kernel
def number():
    return NUMBER
"""


def test_a_kernel_is_compiled_again_when_anything_that_it_imports_changes(tmp_path):
    package = tmp_path / "index_store"
    shutil.copytree(ROOT / "kernels", tmp_path / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "top.py").write_text(KERNEL)
    (package / "middle.py").write_text("from index_store.bottom import NUMBER")
    program = "from index_store.top import number; print(number(), len(number.stats.cache_hits))"
    printed = []
    for number in (1, 1, 2):
        (package / "bottom.py").write_text(f"NUMBER = {number}")
        printed.append(subprocess.check_output([sys.executable, "-Bc", program], cwd=tmp_path).split())
    assert printed == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


REHEARSED = """
import sys
from pathlib import Path
from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from tests.pictures import encode, logo
from worker.engine import Engine
from worker.options import Options
from kernels.jit import _Kernel

with Store(Path(sys.argv[1])) as store:
    engine = Engine(store, Options())
    engine.warm_up()
    _Kernel.compile = lambda self, signature: sys.exit(f"{self} was not warmed up with {signature}")
    engine.teach("c", encode(logo(1)), Annotation(labels=["a"]))
    assert engine.recognize("c", encode(logo(1)), RecognizeOptions()).labels
"""


def test_no_kernel_is_left_for_the_first_request_to_compile(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", REHEARSED, tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def verified(matches):
    clusters = consistency.verify(matches, warm_up.BOXES, Grid.over(4000, 3000))
    return affine.grow(clusters, np.zeros(1, np.int32))[0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", WILD)
def test_wild_transforms_give_a_finite_place_or_none(value):
    sound, pyramid = verified(warm_up.matches_in_place()), warp.pyramid(warm_up.PIXELS)
    for entry in np.ndindex(2, 3):
        transform = sound.transform.copy()
        transform[:, *entry] = value
        wild = replace(sound, transform=transform)
        found = candidates.verify(pyramid, wild, 0, warm_up.drawn())
        assert found is None or np.isfinite(found.outline).all()
        shared = overlap.overlaps(np.concatenate([wild.outlines(), sound.outlines()]), 128, 128)
        assert (shared.first < 2 * len(sound)).all()


def test_wild_matches_that_are_tied_huge_or_missing_give_finite_transforms():
    matches = warm_up.matches_in_place()
    assert len(verified(matches)) == 1 and len(verified(matches.take(slice(0)))) == 0
    for wild in (matches.take(np.zeros(60, int)), replace(matches, frames=matches.frames * np.float32(1e12))):
        assert np.isfinite(verified(wild).transform).all()


def test_the_same_with_bounds_checks():
    """What a wild float converts to depends on the CPU. With the checks, a fault shows on any."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-k",
        "not (with_bounds or compiled_again or first_request)",
    ]
    command += [__file__, *(ROOT / "tests" / name for name in CHECKED)]
    run = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
