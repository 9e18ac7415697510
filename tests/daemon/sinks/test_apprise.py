import subprocess
import sys
from importlib.util import find_spec

import pytest

from minewater.core.errors import UserError
from minewater.daemon.sinks import build_sinks
from minewater.daemon.sinks.apprise_services import TRUSTED
from tests.support.mailbox import Mailbox
from tests.support.post import SITE, Post, step
from tests.support.timeline import make_site
from tests.support.vendors import Vendor


def test_a_burst_is_one_letter_and_a_rejection_is_retried(opened, tmp_path):
    box = opened(Mailbox())
    box.answers = ["451 try later"]
    post = opened(Post(tmp_path, f'[[apprise]]\nurl = "{box.url}"\nlanguage = "zh"'))
    post.notify(step(note="<b>roof</b> 1<2"), step(rule="inrush", level="critical"))
    post.wait(9)
    (letter,) = box.letters
    assert post.courier.failures == 1
    assert "紧急 1 条" in letter["Subject"]
    body = letter.get_body().get_content()
    assert body.index("inrush") < body.index("high-inflow")
    assert "<b>" not in body


def test_a_text_too_long_for_its_service_is_split_and_not_cut(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 160)
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.title_maxlen", 0)
    gateway = opened(Vendor())
    url = gateway.url.replace("http", "json")
    post = opened(Post(tmp_path, f'[[apprise]]\nurl = "{url}"'))
    post.notify(step(action="Withdraw. " * 30))
    post.wait(0)
    texts = [body["message"] for body in gateway.bodies]
    assert max(map(len, texts)) <= 160
    assert "".join(texts).count("Withdraw.") == 30


@pytest.mark.parametrize(
    ("table", "url", "keys", "words"),
    [
        ("apprise", "pushdeer://127.0.0.1/PDU1key", "", "pushdeer plugin is not known to report"),
        ("apprise", "vonage://key:s3cret@15550000001/15550000002", "", "vonage plugin is not"),
        ("apprise", "apprise://127.0.0.1/s3cret", "", "apprise_api plugin is not"),
        ("apprise", "mailto://u:s3cret@example.com", 'proxy = "http://p:1"', "mail relay"),
        ("webhooks", "https://oapi.dingtalk.com/robot/send?access_token=s3cret", "", "dingtalk]]"),
    ],
)
def test_a_channel_that_could_fail_unseen_is_refused(table, url, keys, words):
    with pytest.raises(UserError, match=words) as refusal:
        build_sinks(make_site(f'{SITE}[[{table}]]\nurl = "{url}"\n{keys}'))
    assert "s3cret" not in str(refusal.value)


def test_each_trusted_plugin_is_in_this_release_of_apprise():
    assert not [name for name in TRUSTED if not find_spec(f"apprise.plugins.{name}")]


@pytest.mark.parametrize(("status", "query"), [(500, "optional=yes"), (302, "redirect=yes")])
def test_no_option_makes_a_failure_a_delivery(status, query, opened, tmp_path):
    gateway = opened(Vendor())
    gateway.faults = [(status, {"Location": "/sign-in"}, "")]
    post = opened(Post(tmp_path, f'[[apprise]]\nurl = "json://{gateway.address}/?{query}"'))
    post.notify(step())
    post.wait(0)
    assert post.courier.fault == f"Apprise could not send it: HTTP {status}"


def test_slow_libraries_are_imported_only_when_configured():
    code = "import sys, minewater.daemon.service; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"apprise", "influxdb_client", "requests"} & set(loaded)
