import pytest

from tests.cluster.chart import Release, render
from tests.live import Redis


@pytest.fixture(scope="module")
def variables(postgres, s3):
    """Of one store that any number of hosts may open."""
    return {"INSIGNIA_CATALOG_URL": postgres.database(), "INSIGNIA_FILES_URL": s3.prefix(), **s3.variables}


@pytest.fixture(scope="module")
def release(installed, server, variables, tmp_path_factory):
    """The chart's pods, each a host with a cache of its own. It starts after `server`, for the kernels."""
    installed("helm"), installed("redis-server")
    folder = tmp_path_factory.mktemp("release")
    with Redis(folder) as redis:
        values = {
            "image": {"repository": "insignia"},
            "filesUrl": variables["INSIGNIA_FILES_URL"],
            "secrets": {**variables, "INSIGNIA_API_KEY": "key", "INSIGNIA_REDIS_URL": redis.url},
            "workerDefaults": {"processes": 1},
            "workers": {"kept": {"collections": ["kept-*"], "autoscaling": {"enabled": True}}},
        }
        with Release(folder, render(values)) as running:
            running.redis = redis
            yield running.up()
