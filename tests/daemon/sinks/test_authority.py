"""One setting for a private authority, on each library that a channel may use."""

import ssl

import certifi
import pytest

from minewater.daemon.tls import https_context
from tests.support.authority import Authority
from tests.support.mailbox import Mailbox
from tests.support.post import Post, step
from tests.support.vendors import Vendor


@pytest.fixture(params=["webhook", "influxdb", "apprise", "mail"])
def fault(request, opened, tmp_path, monkeypatch):
    """Sends an alarm to a server under an authority, and gives the channel's fault."""

    def send(authority, trusted):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        if trusted:
            monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
        web, box = opened(Vendor(authority.server)), opened(Mailbox(authority.server))
        web.faults = [(200, {}, "")]
        text = {
            "webhook": f'[[webhooks]]\nurl = "{web.url}"',
            "influxdb": f'[influxdb]\nurl = "https://{web.address}"',
            "apprise": f'[[apprise]]\nurl = "jsons://{web.address}"',
            "mail": f'[[apprise]]\nurl = "{box.url}"',
        }
        post = opened(Post(tmp_path / "state", text[request.param]))
        post.notify(step())
        post.wait(0)
        assert bool(web.times or box.letters) != bool(post.courier.fault)
        return post.courier.fault

    return send


@pytest.fixture
def strict(monkeypatch):
    """Python 3.13's default, on any release."""
    create = ssl.create_default_context

    def create_strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)


def test_ssl_cert_file_is_enough(fault, authority, strict):
    assert fault(authority, authority.file) == ""


def test_without_it_the_fault_names_it(fault, authority):
    assert "set SSL_CERT_FILE to a PEM file" in fault(authority, None)


def test_a_wrong_path_is_named(fault, authority, tmp_path):
    assert "SSL_CERT_FILE must name a PEM file" in fault(authority, tmp_path / "missing.pem")


def test_a_certificate_for_another_name_is_rejected(fault, tmp_path):
    other = Authority(tmp_path / "other", names="DNS:other.example")
    assert "subjectAltName" in fault(other, other.file)


def test_an_authority_with_no_key_usage_is_told_what_to_add(fault, tmp_path, strict):
    plain = Authority(tmp_path / "plain", extensions=())
    assert "-addext keyUsage=critical,keyCertSign,cRLSign" in fault(plain, plain.file)


def test_the_public_authorities_stay_trusted(authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    public = ssl.create_default_context(cafile=certifi.where()).get_ca_certs(binary_form=True)
    assert set(https_context().get_ca_certs(binary_form=True)) > set(public)
