"""The coordinator's TLS certificate, and the authority that schools pin."""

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


def issue(host: str) -> tuple[str, bytes]:
    """Issue a self-signed certificate for `host`, which schools pin, and its key.

    It vouches for nothing but itself, so no authority's key is left to guard.
    """
    private_key, now = ec.generate_private_key(ec.SECP384R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ebbtrace coordinator")])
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


def check_own(host: str, certificate: Path, key: Path, authority: Path) -> str:
    """Test a certificate by a handshake in memory, and give the authority's PEM with no key."""
    try:
        trusted = x509.load_pem_x509_certificates(authority.read_bytes())
        pem = b"".join(each.public_bytes(serialization.Encoding.PEM) for each in trusted).decode()
        server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server_context.load_cert_chain(certificate, key, password="")
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        server = server_context.wrap_bio(up, down, server_side=True)
        school = ssl.create_default_context(cadata=pem).wrap_bio(down, up, server_hostname=host)
        for side in (school, server, school, server, school):
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Schools would not accept {certificate} ({error}). It must be for {host}, be signed "
            f"by {authority}, and match the unencrypted key {key}, all in PEM."
        ) from error
    return pem
