"""A user who works with git, outside the sandbox and inside it."""

import shlex

IDENTITY = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", "Tester"), ("EMAIL", "tester@example.test"))}


class GitUser:
    """`payload` is a command that leaves `mark` behind, where no sandbox can write."""

    def __init__(self, postern, server):
        self.postern, self.server = postern, server
        self.project, self.folder = postern.project, postern.folder
        self.url = f"https://{server.name}/app.git"
        self.mark = postern.folder / "mark"
        self.payload = f"touch {self.mark}"
        postern.env |= IDENTITY | {"URL": self.url, "PAYLOAD": self.payload, "GIT_EDITOR": "true"}

    def outside(self, script, cwd=None, **options):
        """Runs a shell script on the host, and returns its output."""
        direct = {"GIT_SSL_CAINFO": self.postern._origins.ca.path}
        return self.postern.execute("sh", "-ec", script, cwd=cwd or self.project, env=direct,
                                    **options).stdout

    def arguments(self, script, *options):
        policy = self.postern.policy(allow=[self.server.name, f"{self.server.name}:22"])
        return ["run", "--policy", policy, *options, "--", "sh", "-ec", script]

    def inside(self, script, *options, cwd=None, **more):
        """Runs a shell script in the sandbox. `said` has Postern's own lines."""
        done = self.postern(*self.arguments(script, *options), cwd=cwd or self.project, **more)
        done.said = "".join(line for line in done.stderr.splitlines(keepends=True)
                            if line.startswith("postern: "))
        return done

    def refused(self, *commands, options=(), cwd=None):
        """Checks that each command fails in the sandbox."""
        script = "\n".join(f"if sh -ec {shlex.quote(each)}; then echo {shlex.quote(each)}; fi"
                           for each in commands)
        assert self.inside(script, *options, cwd=cwd).stdout == ""

    def pause(self, before, after=":", name="a"):
        """Starts a run that waits between two scripts. Returns a function that lets it end."""
        flag = self.project / f"waiting-{name}"
        script = f"{before}; touch {flag}; while [ -e {flag} ]; do sleep 0.02; done; {after}"
        process = self.postern.start(*self.arguments(script))
        self.postern.wait_until(lambda: flag.exists() or process.poll() is not None)

        def resume():
            flag.unlink(missing_ok=True)
            assert process.wait(30) == 0, process.errors()
            return process

        return resume

    def clone(self):
        self.outside("git clone -q $URL .")
        return self
