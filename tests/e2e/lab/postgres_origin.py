"""A PostgreSQL cluster of the test's own. It refuses root, so it runs as the test's user."""

from pathlib import Path

from . import wait_until

USER, PASSWORD = "tester", "made-up-7d20"


def start_postgres(postern, address, certificate):
    """Listens on port 5432, with TLS and a password, until the test ends."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert versions, "install postgresql"
    programs, folder = versions[-1].parent, postern.folder / "postgres"
    password = postern.write(folder / "password", PASSWORD)
    key = postern.write(folder / "key.pem", certificate.read_bytes(), 0o600)
    postern.execute(programs / "initdb", "--no-sync", "--auth=scram-sha-256", f"--username={USER}",
                    f"--pwfile={password}", folder / "data")
    server = postern.spawn(
        programs / "postgres", "-D", folder / "data", f"--listen_addresses={address}",
        "--unix_socket_directories=", "--fsync=off", "--ssl=on", f"--ssl_cert_file={key}",
        f"--ssl_key_file={key}")

    def is_ready():
        assert server.poll() is None, server.errors()
        return "ready to accept connections" in server.errors()

    wait_until(is_ready, "PostgreSQL to start")
