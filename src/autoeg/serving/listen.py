"""Where a service listens and whom it lets in. gRPC and HTTP share these rules."""

import base64
import hmac
import ipaddress
import socket
from fnmatch import fnmatchcase
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, field_validator, model_validator

from autoeg.serving.tokens import check_token


class Listen(BaseModel):
    """The address and the protection of every port that a service opens."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    host: str = Field(default="127.0.0.1", min_length=1, description="The address to bind.")
    token: SecretStr | None = Field(
        default=None, description="The secret that servers demand and that clients present."
    )
    insecure: bool = Field(default=False, description="Allow a bind beyond loopback with no token.")
    tls_cert: FilePath | None = Field(default=None, description="A PEM certificate chain; turns TLS on.")
    tls_key: FilePath | None = Field(default=None, description="The certificate's PEM private key.")
    allowed_hosts: tuple[str, ...] = Field(
        default=(), description="More names by which HTTP callers may reach the service; `*` is a wildcard."
    )

    @field_validator("token")
    @classmethod
    def _fits_in_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        return None if token is None else SecretStr(check_token(token.get_secret_value()))

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not (self.loopback or self.token or self.insecure):
            raise ValueError(
                f"binding {self.host} opens the service to the network. "
                "Set a token in AUTOEG_TOKEN, or pass --insecure if that network is private"
            )
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("TLS needs both tls_cert and tls_key")
        return self

    @property
    def loopback(self) -> bool:
        return _is_loopback(self.host)

    def bind_address(self, port: int) -> str:
        """`host:port`, as gRPC takes it."""
        return _join(self.host, port)

    def local_address(self, port: int) -> str:
        """`host:port` by which this machine reaches the service."""
        return _join({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), port)

    def admits(self, authorization_header: str | None) -> bool:
        """Whether the header holds the token: as a bearer token, or as the password of HTTP Basic."""
        if self.token is None:
            return True
        return hmac.compare_digest(
            _secret_in(authorization_header or ""), self.token.get_secret_value().encode()
        )

    def answers_to(self, name: str) -> bool:
        """Whether `name` is ours, rather than one that a web page's owner could point at this machine.

        DNS rebinding needs a name in public DNS. So a wide bind, whose callers use addresses that it cannot
        know, also answers to any IP address and to dotless names, such as those of containers.
        """
        if _is_loopback(name) or name == self.host.lower() or self.allows(name):
            return True
        return not self.loopback and (
            _parse_ip(name) is not None or "." not in name or name == socket.gethostname().lower()
        )

    def allows(self, name: str) -> bool:
        """Whether the operator listed `name` in `allowed_hosts`."""
        return any(fnmatchcase(name, pattern.lower()) for pattern in self.allowed_hosts)


def _secret_in(header: str) -> bytes:
    scheme, _, value = header.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
        return value.strip().encode() if scheme.lower() == "bearer" else b""
    except ValueError:
        return b""


def _parse_ip(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _parse_ip(name)
    return address.is_loopback if address else name.lower() == "localhost"


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
