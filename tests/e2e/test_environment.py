"""What follows a command into the sandbox: variables, and the policy's `sandbox` keys."""

import json
import sqlite3

import pytest

PLAIN = {"EDITOR": "vi", "GIT_AUTHOR_NAME": "A", "MAX_THINKING_TOKENS": "9000", "ODD": "a\nb='é'"}
WITHHELD = {
    "NPM_TOKEN": "made-up-1",
    "DATABASE_URL": "postgres://app:made-up-2@db.test/app",
    "SSH_AUTH_SOCK": "/run/user/1000/made-up-3",
    "DOCKER_HOST": "unix:///run/made-up-4",
    "https_proxy": "http://made-up-5.test:3128",
}


def inside(postern, *options, env):
    done = postern("run", *options, "env", "-0", env=env)
    return dict(entry.split("=", 1) for entry in done.stdout.split("\0")[:-1]), done.stderr


def test_what_looks_secret_is_withheld_and_named_once(postern):
    variables, told = inside(postern, env=PLAIN | WITHHELD)
    assert PLAIN.items() <= variables.items()
    assert "made-up" not in str(variables) + told
    assert all(name in told for name in WITHHELD) and "--env" in told and told.count("\n") == 1

    assert inside(postern, env=WITHHELD)[1] == ""
    told = inside(postern, env=WITHHELD | {"NEW_SECRET": "made-up"})[1]
    assert "NEW_SECRET" in told and "NPM_TOKEN" not in told


def test_a_dry_or_quiet_run_does_not_use_up_the_notice(postern):
    listing = postern("run", "--dry-run", "--env", "EXTRA=made-up", "true", env=WITHHELD).stdout
    assert {line.split()[1] for line in listing.splitlines()
            if line.startswith("withhold")} >= set(WITHHELD)
    assert "made-up" not in listing
    assert inside(postern, "--quiet", env=WITHHELD)[1] == ""
    assert "NPM_TOKEN" in inside(postern, env=WITHHELD)[1]


def test_env_passes_or_sets_one_on_purpose(postern):
    variables, told = inside(postern, "--env", "NPM_TOKEN", "--env=A=1", "--env", "A=b=c", "--env",
                             "UNSET", "--env", "SSL_CERT_FILE=/mine", env={"NPM_TOKEN": "made-up"})
    assert (variables["NPM_TOKEN"], variables["A"]) == ("made-up", "b=c")
    assert variables["SSL_CERT_FILE"] == "/mine" and "UNSET" not in variables and told == ""


@pytest.mark.parametrize("wish", ["API_TOKEN", "API_TOKEN=other", "COPY", "B=made-up-secret"])
def test_env_cannot_bring_a_brokered_secret_in(postern, wish):
    done = postern("run", "--secret", "API_TOKEN=a.test", "--env", wish, "env", status=125,
                   env={"API_TOKEN": "made-up-secret", "COPY": "x made-up-secret"})
    assert "API_TOKEN" in done.stderr and "made-up-secret" not in done.stdout + done.stderr


def test_git_still_starts_when_one_of_its_settings_is_a_secret(postern):
    def setting(key, value):
        env = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": value}
        return postern("run", "git", "config", "--default", "none", key, env=env).stdout

    assert setting("user.name", "A") == "A\n"
    assert setting("http.extraheader", "Authorization: Bearer made-up") == "none\n"


def test_the_log_has_a_runs_grants_without_values(postern):
    postern("run", "--env", "A=made-up", "--host-port", 5432, "curl", "-s", "http://a.test/")
    with sqlite3.connect(f"file:{postern.state}/audit.db?immutable=0&mode=ro", uri=True) as log:
        (grants,), = log.execute("SELECT grants FROM writers")
    assert json.loads(grants) == {"env": ["A"], "host_ports": [5432]}


def test_the_policy_has_the_options_by_the_same_names(postern):
    policy = postern.write("../conf/p.yaml", """sandbox:
      write: ../lib
      read: [~/notes]
      hide: [.env, "*.pem", "secrets/**"]
      env: [A, B=c]
      publish: [3000, "3000"]
      host_ports: 5432
      socket: /run/a.sock
      devices: [gpu]
      memory: 1.5 GiB
      pids: 200
      timeout: 1h30m
      nested: true
    """)
    folder = policy.parent
    shown = json.loads(postern("check", "--json", "--policy", policy).stdout)["sandbox"]
    assert shown == {
        "write": [f"{folder}/../lib"], "read": [f"{postern.home}/notes"],
        "hide": [f"{folder}/.env", f"{folder}/**/*.pem", f"{folder}/secrets/**"],
        "env": ["A", "B=c"], "publish": [3000], "host_ports": [5432], "sockets": ["/run/a.sock"],
        "devices": ["gpu"], "memory": 3 << 29, "pids": 200, "timeout": "5400s", "nested": True,
    }
    again = postern.write("again.yaml", json.dumps({"sandbox": shown}))
    assert json.loads(postern("check", "--json", "--policy", again).stdout)["sandbox"] == shown


def test_a_run_obeys_the_policys_keys(postern):
    policy = postern.policy(sandbox={"env": ["A_TOKEN", "B=file"], "name": "from-file"})
    variables, _ = inside(postern, "--policy", policy, "--env", "B=option", env={"A_TOKEN": "x"})
    assert (variables["A_TOKEN"], variables["B"]) == ("x", "option")


@pytest.mark.parametrize("line, fix", [
    ("publsh: [3000]", "publish"),
    ("publish: [70000]", "1 to 65535"),
    ('publish: ["8080:80"]', "the same inside and outside"),
    ("memory: lots", "512M"),
    ("memory: 512", "at least 1M"),
    ("timeout: 0", "90s"),
    ("pids: -1", "number of processes"),
    ("env: [made up]", "NAME=VALUE"),
    ("env: {A: b}", "one value"),
    ("devices: [kvm]", "/dev/kvm"),
    ("nested: maybe", "true"),
    ("{publish: 80, host_ports: 80}", "both published and a host port"),
])
def test_a_wrong_value_gives_its_place_and_the_fix(postern, line, fix):
    postern.write("p.yaml", f"sandbox:\n  {line}\n")
    done = postern("run", "--policy", "p.yaml", "echo", "ran", status=125)
    assert done.stdout == "" and "p.yaml:2" in done.stderr and fix in done.stderr
