"""The chart's own commands, variables and probes as processes, on real PostgreSQL, S3 and Redis."""

from subprocess import run

from tests.live import INSIGNIA, Server, wait_for
from tests.servers import PASSWORD
from tests.service.puppets import metric
from tests.service.talk import Shelf, archive, mark, ok, photo


def test_what_one_host_is_taught_the_next_request_on_another_finds(release, variables, tmp_path, collection):
    here = Shelf(release.api, collection)
    with Server(tmp_path / "cache", env=variables) as other:
        there = Shelf(other.wait(), collection)
        for seed, (teacher, asked) in enumerate([(here, there), (there, here)], 1):
            id = teacher.learn(seed, label=str(seed))
            assert asked.sees(photo(seed)) == [str(seed)]
            ok(asked.request("DELETE", f"/references/{id}"), 204)
            assert teacher.sees(photo(seed)) == []


def test_a_job_runs_on_another_host_than_its_upload(release, variables, tmp_path, collection):
    shelf = Shelf(release.api, collection)
    job = release.api.finished(ok(shelf.send_archive(archive({"three/a.png": mark(3)})), 202))
    assert job["status"] == "succeeded" and shelf.sees(photo(3)) == ["three"]
    env = release.api.env | variables
    done = run([*INSIGNIA, "check", "--data", tmp_path], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_group_takes_its_collections_and_has_the_metric_that_scales_it(release):
    Shelf(release.api, "kept-1").learn(4, label="four")
    assert '"Teach"' in release.containers["insignia-workers-kept/worker-0"][0].log
    scaler = release.manifests["HorizontalPodAutoscaler", "insignia-workers-kept"]
    wanted = scaler["spec"]["metrics"][0]["external"]["metric"]
    group = wanted["selector"]["matchLabels"]["group"]
    assert f'{wanted["name"]}{{group="{group}"}} 0' in release.api.http.get("/metrics").text
    assert metric(release.api, "insignia_workers") == 2


def test_no_log_has_the_password(release):
    assert not any(PASSWORD in process.log for process, _ in release.containers.values())


def test_an_outage_leaves_the_api_in_its_service_to_say_503(release):
    release.redis.kill()
    try:
        assert release.api.http.get("/readyz").status_code == 503
        assert release.passes("insignia-api/api", "readinessProbe")
    finally:
        release.redis.start()


def test_a_restarted_worker_does_not_pass_on_its_old_file(release):
    process, _ = release.containers[name := "insignia-workers-kept/worker-0"]
    assert release.passes(name, "startupProbe")
    process.kill()
    started = process.log.count("taking requests")
    process.start()
    wait_for(lambda: not release.passes(name, "startupProbe"), 2)
    assert process.log.count("taking requests") == started
