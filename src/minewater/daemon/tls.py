"""Whose certificates are trusted, and what to change when one is not."""

import os
import ssl

import certifi

from minewater.core.errors import UserError
from minewater.core.words import say
from minewater.site.feeds import Mqtt
from minewater.site.kafka import Kafka

# OpenSSL's codes for why a certificate was rejected.
UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)
OUT_OF_DATE = (9, 10)
WRONG_NAME = (62, 64)
# Python 3.13 and later also check these, which a plain `openssl req -x509` does not pass.
LAX_AUTHORITY = (79, 86, 89, 92)
LAX_SERVER = 85


def tls_context(settings: Kafka | Mqtt) -> ssl.SSLContext:
    """For a broker. Its certificate and name are always verified."""
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise UserError(
            f"cannot load the broker's ca_file, cert_file or key_file ({error.strerror}): "
            "each must be an unencrypted PEM file"
        ) from None
    return context


def https_context() -> ssl.SSLContext:
    """SSL_CERT_FILE takes the place of the system's bundle, so the public authorities are added."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def certificate_fault(error: BaseException | None, setting: str = "SSL_CERT_FILE") -> str:
    """Say what to change if a rejected certificate caused the error. It names no host."""
    while error and not hasattr(error, "verify_code"):
        error = error.__cause__ or error.__context__
    if not isinstance(error, ssl.SSLCertVerificationError):
        return ""
    # OpenSSL's words for a wrong name would repeat the host.
    why = say("wrong-name") if error.verify_code in WRONG_NAME else error.verify_message
    return say("certificate-refused", why=why, fix=_remedy(error.verify_code, setting))


def _remedy(code: int, setting: str) -> str:
    if code in LAX_AUTHORITY:
        return say("reissue-authority")
    if code == LAX_SERVER:
        return say("reissue-with-key-id")
    if code in WRONG_NAME:
        return say("use-certified-name")
    if code in OUT_OF_DATE:
        return say("renew-certificate")
    if code not in UNKNOWN_AUTHORITY:
        return say("reissue-server")
    if setting in os.environ and not _holds_certificates(os.environ[setting]):
        return say("pem-unreadable", setting=setting)
    return say("pem-wanted", setting=setting)


def _holds_certificates(path: str) -> bool:
    """OpenSSL passes over a missing or garbled SSL_CERT_FILE without a word."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        return False
    return True
