"""What every reply that Postern writes itself must look like."""


def assert_refusal(response, status, reason, host=None, port=None):
    """Returns the explanation. `host` and `port` are checked when given."""
    assert response.status == status, response
    assert response.headers.get("content-type").startswith("application/json")
    assert "error=" in response.headers.get("proxy-status")
    explanation = response.json()
    assert set(explanation) == {"error", "host", "port", "reason", "remedy"}
    assert explanation["reason"] == reason
    assert explanation["error"] and explanation["remedy"]
    assert host in (None, explanation["host"]) and port in (None, explanation["port"])
    return explanation


def assert_has(record, **expected):
    """Compares only the named fields of an audit record."""
    assert {name: record[name] for name in expected} == expected
