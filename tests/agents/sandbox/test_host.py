import shlex
import tomllib

import pytest

from agents.sandbox.package_settings import remove_credentials, write_cargo_config


def write(path, text="dummy-secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return shlex.quote(str(path))


def test_a_toolchain_works_read_only_and_without_its_credentials(run, operator_home, monkeypatch):
    data = write(operator_home / ".cargo/lib/data", "built\n")
    write(operator_home / ".cargo/bin/tool", f"#!/bin/sh\ncat {data}")
    token = write(operator_home / ".cargo/credentials.toml")
    monkeypatch.setenv("PATH", f"{operator_home}/.cargo/bin:/usr/bin:/bin")

    assert run(f"(cat {token}; echo x > {data}) 2>/dev/null; tool").output == "built\n"


def test_a_linked_program_works_and_its_neighbours_stay_hidden(run, operator_home, monkeypatch):
    data = write(operator_home / ".local/share/tools/1.0/lib/data", "built\n")
    write(operator_home / ".local/share/tools/1.0/bin/tool", f"#!/bin/sh\ncat {data}")
    (operator_home / ".local/share/tools/current").symlink_to("1.0")
    (operator_home / ".local/bin").mkdir()
    (operator_home / ".local/bin/tool").symlink_to("../share/tools/current/bin/tool")
    keyring = write(operator_home / ".local/share/keyrings/login")
    monkeypatch.setenv("PATH", f"{operator_home}/.local/bin:/usr/bin:/bin")

    assert run(f"cat {keyring} 2>/dev/null; tool").output == "built\n"


def test_the_operators_home_is_not_opened_by_being_on_the_path(run, operator_home, monkeypatch):
    write(operator_home / "bin/tool", "#!/bin/sh\necho built")
    files = write(operator_home / "notes"), write(operator_home / "share/notes")
    monkeypatch.setenv("PATH", f"{operator_home}:{operator_home}/bin:/:.::/usr/bin:/bin")

    assert run(f"cat {' '.join(files)} 2>/dev/null; tool").output == "built\n"


def test_a_data_home_inside_a_toolchain_stays_hidden(run, tmp_path, monkeypatch):
    home = tmp_path / "prefix/share/missioncontrol"
    key, data = write(home / "secrets/key"), write(tmp_path / "prefix/share/data", "built\n")
    write(tmp_path / "prefix/bin/tool", f"#!/bin/sh\ncat {data}")
    write(home / "slot/work", "work\n")
    monkeypatch.setenv("MISSIONCONTROL_HOME", str(home))
    monkeypatch.setenv("PATH", f"{tmp_path}/prefix/bin:/usr/bin:/bin")

    assert run(f"cat {key} work 2>/dev/null; tool", worktree=home / "slot").output == "work\nbuilt\n"


def test_mirrors_and_certificates_carry_over_without_credentials(run, operator_home, monkeypatch):
    url = "https://me:dummy-secret@mirror.example/simple"
    write(operator_home / ".config/pip/pip.conf", f"[global]\nindex-url = {url}\nclient-cert = dummy-secret")
    write(operator_home / ".npmrc", f"registry={url}\n//mirror.example/:_authToken=dummy-secret")
    write(operator_home / ".cargo/config.toml", f'[registries.own]\nindex = "{url}"\ntoken = "dummy-secret"')
    write(operator_home / "company.pem", "certificate\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(operator_home / "company.pem"))
    monkeypatch.setenv("https_proxy", "http://me:dummy-secret@127.0.0.1:9")

    shown = run('echo $PIP_INDEX_URL $npm_config_registry $https_proxy; cat "$SSL_CERT_FILE"', network=True).output
    cargo = tomllib.loads(run("cat ~/.cargo/config.toml").output)

    assert shown.split() == [*["https://mirror.example/simple"] * 2, "http://127.0.0.1:9", "certificate"]
    assert cargo == {"registries": {"own": {"index": "https://mirror.example/simple"}}}
    assert "dummy-secret" not in run("env", network=True).output
    assert "https_proxy" not in run("env").output


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://a:p@ss@one.example/x https://t@two.example", "https://one.example/x https://two.example"),
        ("https://one.example/@scope/?token=t", "https://one.example/@scope/"),
        ("https://a:p/w@one.example/x", "https://one.example/x"),
        ("https://one.example,https://a:p@two.example,direct", "https://one.example,https://two.example,direct"),
    ],
)
def test_credentials_are_removed_from_every_address(given, kept):
    assert remove_credentials(given) == kept


@pytest.mark.parametrize(("link", "target"), [(".cargo", ""), (".cargo/config.toml", "config.toml")])
def test_a_symlink_in_the_private_home_does_not_redirect_cargo_settings(tmp_path, link, target):
    write(tmp_path / "outside/config.toml", "kept")
    (tmp_path / "home" / link).parent.mkdir(parents=True)
    (tmp_path / "home" / link).symlink_to(tmp_path / "outside" / target)

    write_cargo_config(tmp_path / "home", "new")

    assert [file.read_text() for file in (tmp_path / "outside").iterdir()] == ["kept"]
