"""OpenSSH's server, which lets one made-up key use git as the test's user."""

import os
import socket

from . import wait_until


def start_sshd(postern, address):
    """Listens on port 22 until the test ends. Returns the private key's file."""
    folder = postern.folder / "ssh"
    config = postern.write(folder / "sshd_config", f"""
        ListenAddress {address}:22
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/key.pub
        PidFile none
        StrictModes no
        UsePAM no
        PasswordAuthentication no
        """)
    for name in ("host", "key"):
        postern.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    assert os.path.exists("/usr/sbin/sshd"), "install openssh-server"
    server = postern.spawn("/usr/sbin/sshd", "-D", "-e", "-f", config)

    def is_listening():
        assert server.poll() is None, server.errors()
        with socket.socket() as probe:
            return probe.connect_ex((address, 22)) == 0

    wait_until(is_listening, "sshd to listen")
    return folder / "key"
