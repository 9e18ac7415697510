"""Accounts, sessions and a sign-on proxy."""

import base64
import json
import sys
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from aiohttp.test_utils import make_mocked_request
from click.testing import CliRunner
from playwright.sync_api import expect

from minewater.cli import main
from minewater.core.errors import UserError
from minewater.core.times import DAY_S, HOUR_S
from minewater.daemon.store.accounts import ACCOUNTS, is_password, read_accounts
from minewater.daemon.web import sessions
from minewater.daemon.web.access import Access
from minewater.daemon.web.throttle import Throttle
from minewater.site.file import Http
from tests.support.daemon import HIGH_INFLOW, DaemonProcess, cli
from tests.support.waiting import http, until

PASSWORD = "井下 water 9"
TOKENS = {role: role[0] * 20 for role in ("feed", "view", "operate")}
KEYS = {f"{role}_token_env": role for role in TOKENS}
PROXY = 'sign_on_header = "X-User"\nsign_on_from = ["127.0.0.1"]\n'


def user(site, verb, *arguments, password=PASSWORD, ok=True):
    result = CliRunner().invoke(main, ["user", verb, str(site), *arguments], f"{password}\n")
    assert (result.exit_code == 0) == ok, result.output
    return result.output


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    """It has accounts, a proxy, and no operate token."""
    keys = 'feed_token_env = "feed"\nview_token_env = "view"\n' + PROXY
    running = DaemonProcess(tmp_path_factory.mktemp("named"), HIGH_INFLOW, TOKENS, keys)
    user(running.site, "add", "李明", "--role", "operator")
    user(running.site, "add", "Vic")
    running.start()
    yield running
    running.kill()


def post_form(running, path, headers=None, **fields):
    link = HTTPConnection("127.0.0.1", running.port)
    link.request("POST", path, urlencode(fields), headers or {})
    with link.getresponse() as reply:
        link.close()
        return reply.status, {"Cookie": reply.headers.get("Set-Cookie", "").partition(";")[0]}


def sign_in(running, name, password=PASSWORD):
    status, cookie = post_form(running, "/sign-in", name=name, password=password)
    assert status == 303
    return cookie


def basic(name, password=PASSWORD):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def views(running, headers):
    return http(f"{running.url}/api/alarms", None, headers)[0] == 200


def observe(running, headers, note="drips"):
    seen = {"station": "sump", "by": "Somebody else", "note": note}
    return http(f"{running.url}/api/commands/observe", seen, headers)[0]


def reporter(running, note):
    url, view = f"{running.url}/api/alarms", basic("wall", TOKENS["view"])
    return until(lambda: [a["by"] for a in http(url, None, view)[1] if a["note"] == note])[0]


def test_accounts_are_added_listed_and_kept_as_salted_hashes(tmp_path):
    site = DaemonProcess(tmp_path, HIGH_INFLOW).site
    assert "any name" in user(site, "add", "Li", "--role", "operator")
    user(site, "add", "Wang")
    assert "already has" in user(site, "add", "LI", ok=False)
    assert "8 to 256" in user(site, "add", "Wu", password="short", ok=False)
    assert "colon" in user(site, "add", "a:b", ok=False)
    assert "no account" in user(site, "remove", "Wu", ok=False)
    assert [json.loads(line)["role"] for line in user(site, "list", "--json").splitlines()] == [
        "operator",
        "viewer",
    ]
    (path,) = tmp_path.glob(f"*/{ACCOUNTS}")
    one, other = (account.password_hash for account in read_accounts(path.parent).values())
    assert one != other
    assert is_password(PASSWORD, one)
    assert not any([is_password(PASSWORD + " ", one), is_password("", "")])
    assert sys.platform == "win32" or path.stat().st_mode & 0o777 == 0o600


def test_the_hash_is_rfc_7914s():
    key = bytes.fromhex("7023bdcb3afd7348461c06cd81fd38ebfda8fbba904f8e3ea9b543f6545da1f2")
    salt, key = (base64.b64encode(part).decode().rstrip("=") for part in (b"SodiumChloride", key))
    assert is_password("pleaseletmein", f"$scrypt$ln=14,r=8,p=1${salt}${key}")


def test_a_command_bears_the_accounts_name_and_a_viewer_gives_none(mine):
    assert observe(mine, sign_in(mine, "李明"), "by session") == 200
    assert observe(mine, basic("李明"), "by password") == 200
    assert {reporter(mine, "by session"), reporter(mine, "by password")} == {"李明"}
    viewer = sign_in(mine, " vic")
    assert views(mine, viewer)
    refused = viewer, basic("Vic"), basic("李明", "wrong"), basic("wall", TOKENS["view"]), None
    assert [observe(mine, headers) for headers in refused] == [403, 403, 401, 401, 401]
    assert http(f"{mine.url}/api/readings", [], sign_in(mine, "李明"))[0] == 401


def test_a_session_ends_on_the_server_and_others_outlive_a_restart(mine):
    ended, kept = sign_in(mine, "李明"), post_form(mine, "/sign-in", token=TOKENS["view"])[1]
    post_form(mine, "/sign-out", ended)
    assert (views(mine, ended), observe(mine, ended)) == (False, 401)
    mine.kill()
    mine.start()
    assert (views(mine, ended), views(mine, kept)) == (False, True)
    (stored,) = mine.site.parent.glob(f"*/{sessions.SESSIONS}")
    told = stored.read_text() + mine.log.read_text()
    assert not any(secret in told for secret in (kept["Cookie"][-30:], PASSWORD, TOKENS["view"]))


def test_a_running_daemon_follows_a_change_of_role_or_password_and_a_removal(mine):
    user(mine.site, "add", "Wu", "--role", "operator")
    cookie = sign_in(mine, "Wu")
    user(mine.site, "role", "wu", "viewer")
    assert (views(mine, cookie), observe(mine, cookie)) == (True, 403)
    user(mine.site, "password", "Wu", password="another one")
    assert not views(mine, cookie)
    cookie = sign_in(mine, "Wu", "another one")
    user(mine.site, "remove", "Wu")
    assert not views(mine, cookie)


def test_wrong_tries_are_throttled_for_that_name_alone(mine):
    user(mine.site, "add", "Zhao", "--role", "operator")
    tries = [post_form(mine, "/sign-in", name="Zhao", password="guess")[0] for _ in range(6)]
    assert tries == [401] * 5 + [429]
    assert observe(mine, basic("ZHAO")) == 429
    assert views(mine, sign_in(mine, "Vic"))


def test_the_wait_grows_to_five_minutes_and_is_forgotten():
    now, waits = [0.0], []
    throttle = Throttle(lambda: now[0])
    for _ in range(17):
        waits.append(throttle.wait_s("Li"))
        now[0] += waits[-1]
    assert [wait for wait in waits if wait] == [30, 60, 120, 240, 300, 300]
    now[0] += HOUR_S
    assert not any(throttle.wait_s("Li") for _ in range(5))


def test_a_proxy_names_people_and_only_an_account_lets_them_operate(mine):
    user(mine.site, "add", "ann@mine.example", "--role", "operator", "--no-password")
    assert observe(mine, {"X-User": "Ann@mine.example"}, "by proxy") == 200
    assert reporter(mine, "by proxy") == "ann@mine.example"
    assert (views(mine, {"X-User": "guest"}), observe(mine, {"X-User": "guest"})) == (True, 403)
    assert not views(mine, {"X-User": ""})
    assert post_form(mine, "/sign-in", name="ann@mine.example", password="")[0] == 401


@pytest.fixture
def access(tmp_path, monkeypatch):
    for role, token in TOKENS.items():
        monkeypatch.setenv(role, token)
    return lambda **more: Access(Http(**KEYS, **more), tmp_path)


def test_only_the_proxys_address_is_believed(access):
    guard = access(sign_on_header="X-User", sign_on_from=["127.0.0.2"])

    def visitor(address, *names):
        request = make_mocked_request("GET", "/", [("X-User", name) for name in names])
        return guard.visitor(request.clone(remote=address), 0)

    assert visitor("127.0.0.2", "Li").name == visitor("::ffff:127.0.0.2", "Li").name == "Li"
    assert visitor("127.0.0.1", "Li") is visitor("127.0.0.2", "Li", "Wu") is None
    for addresses in ([], ["0.0.0.0/0"], ["proxy"]):
        with pytest.raises(UserError, match="sign_on_from"):
            access(sign_on_header="X-User", sign_on_from=addresses)


def test_a_session_commands_for_a_shift_shows_for_a_year_and_ends_with_its_token(
    access, monkeypatch, tmp_path
):
    def may_operate(now):
        guard = access()
        request = make_mocked_request("GET", "/", {"Cookie": f"{guard.cookie}={key}"})
        return (visitor := guard.visitor(request, now)) and visitor.may_operate

    key = access().sessions.begin(":operate", TOKENS["operate"], 0)
    assert [*map(may_operate, (11 * HOUR_S, 13 * HOUR_S, 400 * DAY_S))] == [True, False, None]
    (tmp_path / ACCOUNTS).write_text("[{")  # damaged, which must not count as having none
    assert may_operate(0) is False
    monkeypatch.setenv("operate", "x" * 20)
    assert may_operate(0) is None


def test_a_sign_out_that_cannot_be_stored_is_not_undone_by_a_restart(tmp_path):
    kept = sessions.Sessions(tmp_path)
    key = kept.begin("li", "hash", 0)
    (tmp_path / "sessions.new").mkdir()
    assert kept.find(kept.begin("wu", "hash", 0), 0)
    kept.end(key)
    assert not sessions.Sessions(tmp_path).find(key, 0)


def test_a_backup_holds_the_accounts_and_no_session(mine, tmp_path):
    sign_in(mine, "Vic")
    cli("backup", mine.site, tmp_path / "backup.zip")
    cli("restore", tmp_path / "backup.zip", tmp_path / "new", "--drill")
    assert user(tmp_path / "new", "list") == user(mine.site, "list")
    assert not list(tmp_path.rglob(sessions.SESSIONS))


def test_on_loopback_accounts_bind_the_page_and_scripts_go_on_working(daemon):
    running = daemon(HIGH_INFLOW)
    page = {"Origin": running.url}
    assert observe(running, page) == 200
    user(running.site, "add", "Li", "--role", "operator")
    assert (views(running, page), observe(running, page)) == (True, 401)
    assert observe(running, page | sign_in(running, "Li")) == 200
    cli("observe", running.site, "Sump", "from a script")
    cli("maintenance", running.site, "sump", "--for", "3d", "--by", "Zhao")
    until(lambda: running.get("/api/shelves"))
    assert "(Zhao)" in cli("maintenance", running.site, "SUMP", "--for", "2h").stderr


def test_the_page_shows_who_is_here_and_a_borrowed_password_leaves_no_rights(mine, screen):
    def enter(name, password=PASSWORD):
        page.get_by_label("Your name").fill(name)
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")

    def report(note):
        page.keyboard.press("o")
        page.keyboard.type("sump")
        page.get_by_label("What was seen").fill(note)

    page = screen(mine).open()
    enter("Vic", "not this one")
    expect(page.get_by_role("alert")).to_contain_text("name or password is not right")
    enter("Vic")
    expect(page.locator(".who")).to_have_text("Vic view only")
    report("borrowed")
    enter("Vic")
    expect(page.locator("dialog")).to_contain_text("Vic may only view")
    enter("李明")
    expect(page.locator("dialog")).to_be_hidden()
    assert reporter(mine, "borrowed") == "李明"
    assert page.request.post(f"{mine.url}/api/commands/reload").status == 403

    page.get_by_role("button", name="Sign in").click()
    enter("李明")
    expect(page.locator(".who")).to_have_text("李明 operator")
    report("own")
    expect(page.locator("dialog")).to_contain_text("In the name of 李明")
    page.keyboard.press("Enter")
    assert reporter(mine, "own") == "李明"

    # As for a question that was under way with the session that the sign-in ended.
    page.route("**/api/page/health*", lambda route: route.fulfill(status=401), times=1)
    assert page.evaluate("async () => (await import('./static/daemon.js')).get('health')")
