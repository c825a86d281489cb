import pytest

from tests.cluster.chart import ControlPlane, helm, render

LEAST = {"image": {"repository": "registry.example/insignia"}, "filesUrl": "s3://bucket/prefix"}
OWN_SECRET = {**LEAST, "existingSecret": "mine"}
EVERYTHING = {
    **LEAST,
    "secrets": {"INSIGNIA_API_KEY": 12345678, "INSIGNIA_CATALOG_URL": "a: 'b'", "INSIGNIA_REDIS_URL": "c"},
    "env": {"INSIGNIA_MAX_PIXELS": 200_000_000, "INSIGNIA_DEMO": True},
    "serviceAccountName": "reader",
    "cache": {"volume": {"persistentVolumeClaim": {"claimName": "cache"}}},
    "workerDefaults": {"autoscaling": {"enabled": True}},
    "workers": {"big": {"collections": ["z", "a-*"], "processes": 3, "autoscaling": {"enabled": False}}},
    "jobs": {"nodeSelector": {"disk": "large"}, "tolerations": [{"key": "batch", "operator": "Exists"}]},
}


@pytest.fixture(autouse=True)
def _helm(installed):
    installed("helm")


@pytest.mark.parametrize("values", [OWN_SECRET, EVERYTHING], ids=["least", "everything"])
def test_lint(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_will_not_install_without_a_key():
    done = helm("template", values={**LEAST, "secrets": {"INSIGNIA_CATALOG_URL": "a"}})
    assert done.returncode and "secrets.INSIGNIA_API_KEY" in done.stderr


def test_values_reach_the_pods_as_written():
    manifests = {(each["kind"], each["metadata"]["name"]): each for each in render(EVERYTHING)}
    assert manifests["Secret", "insignia-secrets"]["stringData"]["INSIGNIA_API_KEY"] == "12345678"
    big = manifests["Deployment", "insignia-workers-big"]["spec"]
    containers = big["template"]["spec"]["containers"]
    assert len(containers) == 3 and big["replicas"] == 2
    assert {"name": "INSIGNIA_MAX_PIXELS", "value": "200000000"} in containers[0]["env"]
    probes = [probe for name, probe in containers[0].items() if name.endswith("Probe")]
    assert len(probes) == 3 and all(probe["timeoutSeconds"] >= 5 for probe in probes)
    assert "replicas" not in manifests["Deployment", "insignia-workers-general"]["spec"]


def test_kubernetes_accepts_it(installed, tmp_path):
    installed("kube-apiserver")
    with ControlPlane(tmp_path) as plane:
        metadata = {"name": "vision", "labels": {"pod-security.kubernetes.io/warn": "restricted"}}
        plane.up().http.post("/api/v1/namespaces", json={"metadata": metadata}).raise_for_status()
        for manifest in render(OWN_SECRET) + render(EVERYTHING):
            reply = plane.validate(manifest)
            assert reply.status_code == 201 and "warning" not in reply.headers, (reply.text, reply.headers)
        assert plane.validate({**manifest, "misspelt": 1}).status_code == 400
        for values in (OWN_SECRET, EVERYTHING):  # no hooks: without a node, their Job would never end
            arguments = "upgrade", "--install", "--no-hooks", "--namespace", "vision", "insignia"
            done = helm(*arguments, values=values, kubeconfig=plane.kubeconfig)
            assert done.returncode == 0, done.stderr
