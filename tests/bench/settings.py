"""What every part of the benchmark agrees on."""

import os
from pathlib import Path

LOAD_CORE, PROXY_CORE = 0, 1
PROXY_IP, PROXY_PORT = "127.0.0.1", 3128
ORIGIN_IP, ORIGIN = "127.0.0.2", "origin.test"
DENIED_IP, DENIED = "127.0.0.3", "denied.test"  # served by the origin, but not allowlisted
ALLOWLIST = [f"allowed{i:02}.test" for i in range(99)] + [ORIGIN]
TOKEN = "Bearer bench-0123456789abcdef"
# A host's openssl.cnf can prefer a slow curve: P-384 made every handshake cost 8 times more.
STOCK_TLS = {"OPENSSL_CONF": "/dev/null"}
POSTERN = Path(os.environ.get("POSTERN", "build/postern")).resolve()
MAX_FOREIGN = 0.12  # repeat a run if others took more than this share of one core

Sample = dict[str, float]
HTTP2_PORT = 8443  # where the origin offers HTTP/2; on port 443 it does not
