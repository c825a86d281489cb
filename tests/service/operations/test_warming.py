"""Ready means at full speed: after warming up, no request compiles or loads a kernel."""

import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from numba.core.dispatcher import Dispatcher

from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from tests.service.talk import mark, photo
from worker.engine import Engine
from worker.options import Options

SCHEMES = ("sift", "color-sift")


def kernels():
    dispatchers = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {f"{each.__name__}{signature}" for each in dispatchers for signature in each.signatures}


def kernels_loaded_late(folder):
    with Store(folder) as store:
        for name in SCHEMES:
            store.collections.create(name, name)
        engine = Engine(store, Options())
        engine.warm_up()
        ready = kernels()
        for name in SCHEMES:
            for seed in (1, 2):
                engine.teach(name, mark(seed), Annotation(labels=[str(seed)]))
            assert engine.recognize(name, photo(1, 2), RecognizeOptions(threshold=0)).labels
        return kernels() - ready


def test_warming_up_leaves_nothing_to_load(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        assert fresh.submit(kernels_loaded_late, tmp_path).result() == set()
