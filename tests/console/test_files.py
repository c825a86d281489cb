"""How the console's files are served."""

import pytest


def test_the_page_may_run_only_its_own_scripts(server):
    policy = server.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
    assert server.http.get("/console/js/main.js").headers["content-type"].startswith("text/javascript")


@pytest.mark.parametrize(
    "path",
    ["js/absent.js", "js", "%2e%2e/__init__.py", "a%00.js", "a" * 5000 + ".js"],
    ids=lambda path: path[:20],
)
def test_anything_else_is_not_found(server, path):
    assert server.http.get(f"/console/{path}").status_code == 404
