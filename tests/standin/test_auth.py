import pytest

from lelyc import standin

SUMMARY = ("bundle", "summary", "-o", "json")
ME = ("api", "get", "/api/2.0/preview/scim/v2/Me")


@pytest.fixture
def reached(cli, listeners, made_up_login):
    """Runs a command with DATABRICKS_HOST at "ours", and names the hosts that got the token."""
    urls = {"ours": listeners[0].url, "other": listeners[1].url}

    def reached(*args, workspace=None, profiles="", **env):
        cli.bundle(workspace={key: urls.get(v, v) for key, v in (workspace or {}).items()})
        made_up_login["DATABRICKS_CONFIG_FILE"].write_text(profiles.format(**urls))
        done = cli.run(*args, **made_up_login | {"DATABRICKS_HOST": urls["ours"]} | env)
        if cli.is_real:
            hosts = {one.url for one in listeners if one.credentials == {"Bearer made-up"}}
        else:
            hosts = {standin.calls(cli.folder)[-1].host}
        return [name for name, url in urls.items() if url in hosts], done

    return reached


def test_credentials_go_to_the_environments_host_when_nothing_else_names_one(reached):
    assert reached(*SUMMARY)[0] == ["ours"]


@pytest.mark.parametrize("command", [SUMMARY, ("auth", "describe", "-o", "json")])
def test_the_environments_token_goes_to_whatever_host_the_bundle_names(reached, command):
    assert reached(*command, workspace={"host": "other"})[0] == ["other"]


@pytest.mark.parametrize("command", [SUMMARY, ("current-user", "me")])
def test_a_host_only_profile_refuses_another_host_before_sending_credentials(reached, command):
    hosts, done = reached(
        *command,
        workspace={"host": "other"},
        profiles="[pin]\nhost = {ours}\n",
        DATABRICKS_CONFIG_PROFILE="pin",
    )

    assert (hosts, done.returncode) == ([], 1)
    assert "doesn’t match the host configured in the bundle" in done.stderr


def test_a_host_only_profile_takes_its_token_from_the_environment(reached):
    hosts, done = reached(*SUMMARY, "-p", "pin", profiles="[pin]\nhost = {other}\n")

    assert (hosts, done.returncode) == (["other"], 0)


def test_a_profile_without_a_host_pins_nothing(reached):
    profiles = "[loose]\ntoken = made-up\n"

    hosts, _ = reached(*SUMMARY, "--profile=loose", workspace={"host": "other"}, profiles=profiles)

    assert hosts == ["other"]


@pytest.mark.parametrize(("named", "expected"), [(None, "other"), ("pin", "ours")])
def test_the_bundles_profile_counts_unless_the_environment_names_one(reached, named, expected):
    hosts, _ = reached(
        *SUMMARY,
        workspace={"profile": "theirs"},
        profiles="[pin]\nhost = {ours}\n[theirs]\nhost = {other}\n",
        DATABRICKS_CONFIG_PROFILE=named,
    )

    assert hosts == [expected]


def test_without_credentials_a_profile_for_the_bundles_host_supplies_them(reached):
    profiles = "[theirs]\nhost = {other}\ntoken = made-up\n"

    hosts, _ = reached(
        *SUMMARY, workspace={"host": "other"}, profiles=profiles, DATABRICKS_TOKEN=None
    )

    assert hosts == ["other"]


def test_api_calls_ignore_the_bundle(reached):
    assert reached(*ME, workspace={"host": "other"})[0] == ["ours"]


def test_api_calls_follow_a_profile_given_as_a_flag(reached):
    assert reached(*ME, "-p", "pin", profiles="[pin]\nhost = {other}\n")[0] == ["other"]


def test_api_calls_prefer_the_environments_host_to_the_environments_profile(reached):
    hosts, _ = reached(*ME, profiles="[pin]\nhost = {other}\n", DATABRICKS_CONFIG_PROFILE="pin")

    assert hosts == ["ours"]


def test_describe_exits_zero_when_it_cannot_sign_in(reached):
    hosts, done = reached(
        "auth", "describe", "-o", "json", DATABRICKS_TOKEN=None, DATABRICKS_AUTH_TYPE="pat"
    )

    assert (hosts, done.returncode) == ([], 0)
    assert '"status": "error"' in done.stdout


def test_describe_exits_zero_when_the_hosts_differ(reached):
    hosts, done = reached(
        *("auth", "describe", "-o", "json"),
        workspace={"host": "other"},
        profiles="[pin]\nhost = {ours}\n",
        DATABRICKS_CONFIG_PROFILE="pin",
    )

    assert (hosts, done.returncode) == ([], 0)
    assert '"status": "error"' in done.stdout


def test_describe_and_me_name_the_same_user(cli):
    assert cli.json("auth", "describe")["username"] == cli.json("current-user", "me")["userName"]


def test_a_bundles_first_script_runs_before_its_host_is_refused(cli, listeners, made_up_login):
    ours, other = (one.url for one in listeners)
    made_up_login["DATABRICKS_CONFIG_FILE"].write_text(f"[pin]\nhost = {ours}\n")
    cli.bundle(workspace={"host": other}, experimental={"scripts": {"preinit": "touch ran"}})

    assert "doesn’t match" in cli.error(*SUMMARY, "-p", "pin", **made_up_login)
    assert (cli.root / "ran").exists()
