"""Without the real graphs a test is skipped, but in CI only if that CI says so."""

import pytest
from support.backends import real_graphs


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [
        ({}, pytest.skip),
        ({"CI": "true"}, pytest.fail),
        ({"CI": "true", "XGNN_TEST_WITHOUT_DATA": "1"}, pytest.skip),
    ],
    ids=["at-home", "ci", "ci-without-data"],
)
def test_missing_graphs(monkeypatch, tmp_path, variables, outcome):
    for name in ("CI", "XGNN_TEST_WITHOUT_DATA"):
        monkeypatch.setenv(name, variables.get(name, ""))
    monkeypatch.setenv("XGNN_DATA", str(tmp_path / "absent"))
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="XGNN_DATA") as stop:
        real_graphs()
    assert stop.type is outcome.Exception
