"""Looks at files, inside the sandbox and out."""

SECRET = "made-up-secret-81b2d4aa"


def shell(postern, script, *options, **keywords):
    return postern("run", *options, "sh", "-ec", script, **keywords).stdout


def succeeding(postern, attempts, *options, **keywords):
    """The shell commands among `attempts` that work inside."""
    script = 'for each; do if (eval "$each") >/dev/null 2>&1; then echo "$each"; fi; done'
    done = postern("run", *options, "sh", "-c", script, "sh", *attempts, **keywords)
    return done.stdout.splitlines()


def private_home(postern, state=None):
    """The host's path for the home of the only project so far."""
    (home,) = (state or postern.state).glob("projects/*/home")
    return home


def snapshot(folder):
    """Differs once anything below the folder has been made, removed or changed."""
    return {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}


def everything_in(folder):
    return "".join(path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file())
