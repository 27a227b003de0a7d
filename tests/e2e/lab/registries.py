"""Registries of one small package, `greet`, as files for nginx to serve from `root`.

Each package has one file with GREETING in it, and the checksum that its client verifies.
"""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

GREETING = "hello from a package"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tarball(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def npm(origin):
    """@lab/greet: npm asks for a scoped name with an escaped slash."""
    manifest = {"name": "@lab/greet", "version": "1.0.0"}
    package = tarball("package", {"package.json": json.dumps(manifest), "index.js": GREETING})
    put(origin.root / "greet-1.0.0.tgz", package)
    dist = {"tarball": f"https://{origin.name}/greet-1.0.0.tgz",
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()}
    put(origin.root / "@lab/greet", json.dumps({
        "name": "@lab/greet", "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": manifest | {"dist": dist}}}))


def pip(origin):
    name = "greet-1-py3-none-any.whl"
    wheel = zipped({
        "greet.py": f"# {GREETING}",
        "greet-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
        "greet-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greet-1.dist-info/RECORD": ""})
    put(origin.root / name, wheel)
    put(origin.root / "simple/greet/index.html",
        f'<!DOCTYPE html><a href="/{name}#sha256={sha256(wheel)}">{name}</a>')


def go(origin):
    """example.test/greet. Go keeps checksums elsewhere, so this one has none."""
    versions, module = origin.root / "example.test/greet/@v", "module example.test/greet\n"
    put(versions / "v1.0.0.info", json.dumps({"Version": "v1.0.0"}))
    put(versions / "v1.0.0.mod", module)
    put(versions / "v1.0.0.zip", zipped({"example.test/greet@v1.0.0/go.mod": module,
                                         "example.test/greet@v1.0.0/README": GREETING}))


def cargo(origin, index):
    """`index` is a GitOrigin: Debian 12's cargo reads no other kind."""
    crate = tarball("greet-1.0.0", {"Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n',
                                    "src/lib.rs": f"// {GREETING}"})
    put(origin.root / "crates/greet/1.0.0/download", crate)
    files = {"config.json": {"dl": f"https://{origin.name}/crates"},
             "gr/ee/greet": {"name": "greet", "vers": "1.0.0", "deps": [], "features": {},
                             "cksum": sha256(crate)}}
    index.git("fast-import", "--quiet", input=(
        "commit refs/heads/main\ncommitter Tester <tester@example.test> 1 +0000\n"
        "data 7\nPublish\nfrom refs/heads/main^0\n" + "".join(
            f"M 644 inline {name}\ndata <<END\n{json.dumps(value)}\nEND\n"
            for name, value in files.items())))


def apt(origin):
    """A flat, unsigned repository."""
    control = ("Package: greet\nVersion: 1\nArchitecture: all\n"
               "Maintainer: Tester <tester@example.test>\nDescription: a greeting\n")
    tree, path = origin.root.with_name("package"), origin.root / "greet_1_all.deb"
    put(tree / "DEBIAN/control", control)
    put(tree / "greeting", GREETING)
    subprocess.run(["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, path], check=True,
                   stdout=subprocess.DEVNULL)
    package = path.read_bytes()
    listing = (f"{control}Filename: {path.name}\nSize: {len(package)}\n"
               f"SHA256: {sha256(package)}\n").encode()
    put(origin.root / "Packages", listing)
    put(origin.root / "Release", "Date: Wed, 01 Jan 2020 00:00:00 UTC\n"
        f"SHA256:\n {sha256(listing)} {len(listing)} Packages\n")
