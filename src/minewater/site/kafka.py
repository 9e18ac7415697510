"""The site file's [kafka] table."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from minewater.site.settings import Duration, Table, is_loopback, split_address

SASL_MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")


class Kafka(Table):
    bootstrap: str
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]{0,199}$")] = "minewater"
    partitions: Annotated[int, Meta(ge=1, le=256)] | None = None
    replicas: Annotated[int, Meta(ge=1)] | None = None
    stall_after: Duration = field(default_factory=lambda: Duration(60))
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: str = "SCRAM-SHA-512"
    username: str | None = None
    password_env: str | None = None
    password_file: Path | None = None

    def __post_init__(self) -> None:
        hosts = [split_address("bootstrap", server)[0] for server in self.servers]
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("certificates are given, so set `tls = true`")
        if bool(self.username) != self.has_secret("password"):
            raise ValueError("`username` and `password_env` (or _file) go together: give both")
        if self.sasl_mechanism not in SASL_MECHANISMS:
            raise ValueError(f"`sasl_mechanism` must be one of {', '.join(SASL_MECHANISMS)}")
        if self.sasl_mechanism == "PLAIN" and not self.tls and not all(map(is_loopback, hosts)):
            raise ValueError("PLAIN would send the password unencrypted: set `tls = true`")
        if self.stall_after.seconds < 15:
            raise ValueError("`stall_after` must be at least 15s, the time that a takeover needs")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.bootstrap.split(",")]

    def topic(self, role: str) -> str:
        return f"{self.prefix}.{role}"
