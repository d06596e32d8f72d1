"""A coordinator's or a gateway's TLS certificate, and the authority that its clients pin."""

import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ebbtrace.errors import InputError
from ebbtrace.federation.invitation import private_pem

_LIFETIME = timedelta(days=10 * 365)
_SUBJECT = x509.Name.from_rfc4514_string("CN=ebbtrace coordinator")
GATEWAY = x509.Name.from_rfc4514_string("CN=ebbtrace gateway")


def issue(host: str, subject: x509.Name | None = None) -> tuple[str, bytes]:
    """Issue a self-signed certificate for `host`, which clients pin, and its key.

    It vouches for nothing but itself, so no authority's key is left to guard.
    """
    # A gateway signs a handshake for every request, and P-384 takes many times as long.
    private_key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = subject or _SUBJECT
    name: x509.GeneralName = x509.DNSName(host)
    with suppress(ValueError):
        name = x509.IPAddress(ip_address(host))
    signed = (
        x509.CertificateBuilder(
            subject, subject, private_key.public_key(), x509.random_serial_number()
        )
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(private_key, hashes.SHA384())
        .public_bytes(serialization.Encoding.PEM)
    )
    return signed.decode(), private_pem(private_key)


def is_issued_here(authority: str) -> bool:
    """Tell a certificate that `issue` made from an operator's own authority."""
    return x509.load_pem_x509_certificate(authority.encode()).subject == _SUBJECT


def check_own(
    host: str, certificate: Path, key: Path, authority: Path, who: str = "Schools"
) -> str:
    """Test an operator's certificate, and give the authority's PEM with no key."""
    try:
        trusted = x509.load_pem_x509_certificates(authority.read_bytes())
        pem = b"".join(each.public_bytes(serialization.Encoding.PEM) for each in trusted).decode()
        _shake_hands(host, certificate, key, pem)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{who} would not accept {certificate} ({error}). It must be for {host}, be signed "
            f"by {authority}, and match the unencrypted key {key}, all in PEM."
        ) from error
    return pem


def fault_in(
    host: str, certificate: Path, key: Path, authority: str | None, who: str = "Schools"
) -> str | None:
    """Say why a client that trusts `authority`, or else the public ones, could not connect."""
    for path in (key, certificate):
        if not path.exists():
            return f"{path} is missing."
        path.read_bytes()  # A file that may not be read is whole, and must not be replaced.
    try:
        _shake_hands(host, certificate, key, authority)
    except ssl.SSLCertVerificationError as error:
        return f"{who} would not accept {certificate}: {error.verify_message}."
    except (ssl.SSLError, ValueError):
        return f"{certificate} or {key} is damaged, or they are not a pair."
    return None


def _shake_hands(host: str, certificate: Path, key: Path, authority: str | None) -> None:
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(certificate, key, password="")
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = server_context.wrap_bio(up, down, server_side=True)
    school = ssl.create_default_context(cadata=authority).wrap_bio(down, up, server_hostname=host)
    for side in (school, server, school, server, school):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
