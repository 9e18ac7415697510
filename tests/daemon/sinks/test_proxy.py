"""Every outbound table through the real tinyproxy, which wants a password."""

import logging
import os

import pytest

from minewater.core.errors import UserError
from minewater.daemon.sinks import build_sinks
from minewater.daemon.sinks.proxy import Proxies
from minewater.site.channels import Outbound
from tests.support.daemon import HIGH_INFLOW, reading, run_cli
from tests.support.post import SITE, Post, step
from tests.support.timeline import make_site
from tests.support.vendors import ALL, Vendor
from tests.support.waiting import free_port, until

PROXY = "http://proxy.example:3128"
TABLES = {
    "webhook": '[[webhooks]]\nurl = "http{s}://{address}/hook"\n',
    "apprise": '[[apprise]]\nurl = "json{s}://{address}/hook"\n',
    "influxdb": '[influxdb]\nurl = "http{s}://{address}"\n',
}


@pytest.fixture(autouse=True)
def no_proxy_of_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_each_table_goes_through_its_proxy(opened, proxy, alertmanager, influx, receiver, daemon):
    vendors, gateway, watcher = [opened(kind()) for kind in ALL], opened(Vendor()), opened(Vendor())
    key = 'proxy_env = "WAY_OUT"\n'
    text = "".join(server.toml(key) for server in [*vendors, alertmanager, influx, receiver])
    text += TABLES["apprise"].format(s="", address=gateway.address) + key
    text += f'[heartbeat]\nurl = "{watcher.url}"\n{key}'
    running = daemon(HIGH_INFLOW + text, env={"WAY_OUT": proxy.url})
    running.post(reading(0, flow_m3s=1))
    running.settle()
    until(lambda: watcher.times)
    servers = [*vendors, gateway, watcher, alertmanager, influx]
    assert set(proxy.asked()) == {s.address for s in servers} | {f"127.0.0.1:{receiver.port}"}
    assert all(vendor.bodies for vendor in [*vendors, gateway])
    assert influx.count("alarms", "id") == len(receiver.alarms) == 1
    assert "Proxy-Authorization" not in receiver.attempts[0][0]


@pytest.mark.parametrize("table", TABLES)
def test_https_is_tunnelled(table, opened, proxy, authority, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    server = opened(Vendor(authority.server))
    server.faults = [(200, {}, "")]
    text = TABLES[table].format(s="s", address=server.address) + f'proxy = "{proxy.url}"'
    post = opened(Post(tmp_path / "state", text))
    post.notify(step())
    post.wait(0)
    assert (post.courier.fault, len(server.times), proxy.asked()) == ("", 1, [server.address])


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("s", "asked"), [("", "far.example"), ("s", "far.example:443")])
def test_the_environment_names_the_proxy(
    table, s, asked, opened, proxy, tmp_path, monkeypatch, only_loopback
):
    monkeypatch.setenv(f"HTTP{s.upper()}_PROXY", proxy.url)
    post = opened(Post(tmp_path / "state", TABLES[table].format(s=s, address="far.example")))
    post.notify(step())
    post.wait(0)
    assert proxy.asked() == [asked]
    assert "proxy" in post.courier.fault  # it refuses any host but this machine


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("s", ["", "s"])
@pytest.mark.parametrize("dead", [False, True])
def test_a_failing_proxy_is_named_and_its_password_is_not(
    table, s, dead, opened, proxy, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    server = opened(Vendor())
    url = f"http://mine:wrong-word@127.0.0.1:{free_port() if dead else proxy.port}"
    text = TABLES[table].format(s=s, address=server.address) + f'proxy = "{url}"'
    post = opened(Post(tmp_path / "state", text))
    post.notify(step())
    post.wait(61)
    assert (post.courier.overdue, server.times) == (True, [])
    assert "proxy" in post.courier.fault
    assert "wrong-word" not in caplog.text + post.courier.fault


def test_this_machine_is_reached_without_the_environments_proxy(
    opened, proxy, receiver, daemon, monkeypatch
):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    gateway = opened(Vendor())
    text = receiver.toml() + TABLES["apprise"].format(s="", address=gateway.address)
    running = daemon(HIGH_INFLOW + text)
    running.post(reading(0, flow_m3s=1))
    running.settle()
    assert "high-inflow" in run_cli("alarms", running.site).stdout
    assert (len(receiver.alarms), len(gateway.bodies), proxy.asked()) == (1, 1, [])


@pytest.mark.parametrize(
    ("url", "no_proxy", "direct"),
    [
        ("https://hooks.example/x", "", False),
        ("http://hooks.example/x", "", True),  # that would be HTTP_PROXY's
        ("https://localhost:1", "", True),
        ("https://[::1]:1", "", True),
        ("https://influxdb:8086", "", True),
        ("https://a.mine.example", "other.example, .MINE.example", True),
        ("https://a.mine.example", "*.mine.example", True),
        ("https://coalmine.example", "mine.example,,", False),
        ("https://mine.example", "mine.example:443", True),
        ("https://mine.example:8443", "mine.example:443", False),
        ("https://10.2.3.4", "10.0.0.0/8", True),
        ("https://11.2.3.4", "10.0.0.0/8,fd00::/8", False),
        ("https://[fd00::1]", "fd00::/8", True),
        ("https://hooks.example", "localhost,*", True),
    ],
)
def test_which_hosts_pass_the_proxy_by(url, no_proxy, direct, monkeypatch):
    monkeypatch.setenv("https_proxy", PROXY.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert Proxies(Outbound()).for_url(url) == (None if direct else PROXY)
    assert Proxies(Outbound(proxy="none")).for_url(url) is None
    assert Proxies(Outbound(proxy="http://own:1")).for_url(url) == "http://own:1"


@pytest.mark.parametrize(
    "bad", ["socks5://u:s3cret@p:1", "http://u:s3cret/@p", "http://u:1#s3cret@p"]
)
@pytest.mark.parametrize("key", ['proxy = "{}"', 'proxy_env = "HTTPS_PROXY"', ""])
def test_an_unusable_proxy_is_refused_without_being_quoted(bad, key, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", bad)
    text = TABLES["webhook"].format(s="s", address="far.example") + key.format(bad)
    with pytest.raises(UserError, match="must look like http://host:port or") as refusal:
        build_sinks(make_site(SITE + text))
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        (f"twilio://AC{'a' * 32}:{'b' * 32}@15550000001/15550000002", "api.twilio.com"),
        ("tgram://123456789:abcdefg_hijklmnop/100", "api.telegram.org"),
        (f"pover://{'u' * 30}@{'a' * 30}", "api.pushover.net"),
        ("sns://KEYID/secret/us-west-2/+15550000002", "sns.us-west-2.amazonaws.com"),
        ("matrixs://mine:word@chat.example/#room", "chat.example"),
    ],
)
def test_apprises_own_hosts_go_through_the_proxy(url, host, opened, proxy, tmp_path, only_loopback):
    post = opened(Post(tmp_path / "state", f'[[apprise]]\nurl = "{url}"\nproxy = "{proxy.url}"'))
    post.notify(step())
    post.wait(0)
    assert (set(proxy.asked()), "proxy" in post.courier.fault) == ({f"{host}:443"}, True)
