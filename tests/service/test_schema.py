"""The OpenAPI document, and the API driven from it."""

import re
import subprocess
import sys

from insignia import models
from service.openapi import EXAMPLES
from tests.service.compose import KEY
from tests.service.talk import Shelf

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CONFIG = """
[dictionaries.names]
values = ["{name}"]
[dictionaries.ids]
values = ["{reference}", "{label}"]
[parameters]
"path.name" = {{ dictionary = "names", probability = 0.7 }}
"path.id" = {{ dictionary = "ids", probability = 0.7 }}
"""


def test_the_examples_are_valid():
    for name, example in EXAMPLES.items():
        assert getattr(models, name).model_validate(example).model_fields_set >= example.keys()


def test_the_docs_page_uses_no_other_host(server):
    page = server.http.get("/docs").text
    assert not re.search(r"https?://", page)
    sources = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert sources and all(server.http.get(source).is_success for source in sources)


def test_schemathesis_finds_no_fault(stack, collection, tmp_path):
    shelf = Shelf(stack.api, collection)
    reference = shelf.learn(1, label="one")
    config = CONFIG.format(name=collection, reference=reference, label=shelf.label_id("one"))
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{stack.api.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--seed", "1"]
    command += ["--phases", "examples,fuzzing", "--max-examples", "15", "--request-timeout", "60"]
    # Removals go last, so that the other operations meet a collection with something in it.
    for selection in ("--exclude-method", "--include-method"):
        ended = subprocess.run([*command, selection, "DELETE"], cwd=tmp_path, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
