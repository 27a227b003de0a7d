"""Git's smart HTTP protocol, served by the real `git http-backend`."""

import os
import subprocess

from . import PATIENCE
from .http_origin import HttpOrigin
from .wire import reply


class GitOrigin(HttpOrigin):
    """Serves /app.git, whose `main` holds a README, and takes pushes.

    When `authorization` is set, a request without that Authorization gets 401.
    """

    def __init__(self, name, address, certificate, folder):
        self.authorization = None
        self.repository = folder / "app.git"
        self._environment = {"PATH": os.defpath, "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        self.repository.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")
        self.git("fast-import", "--quiet", input=(
            "commit refs/heads/main\ncommitter Tester <tester@example.test> 0 +0000\n"
            "data 5\nStart\nM 644 inline README\ndata 6\nhello\n"))
        super().__init__(name, address, [80], [443], certificate)

    def git(self, *arguments, input=None):
        """Runs git in the served repository, and returns its output."""
        return subprocess.run(
            ["git", *arguments], cwd=self.repository, env=self._environment, input=input,
            stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE).stdout

    def answer(self, request):
        if self.authorization and request.headers.get("authorization") != self.authorization:
            return reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        variables = {
            "GIT_PROJECT_ROOT": str(self.repository.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_LENGTH": str(len(request.body)),
            "CONTENT_TYPE": request.headers.get("content-type") or "",
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding") or "",
            "HTTP_GIT_PROTOCOL": request.headers.get("git-protocol") or "",
        }
        output = subprocess.run(["git", "http-backend"], env=self._environment | variables,
                                input=request.body, capture_output=True, timeout=PATIENCE).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return reply(body, int(headers.pop("Status", "200")[:3]), headers)
