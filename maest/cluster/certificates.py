"""A server's certificate, from an authority that is made for it and signs nothing else."""

from __future__ import annotations

import datetime
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .addresses import DOMAIN


class Identity(NamedTuple):
    """In PEM."""

    authority: str
    certificate: str
    key: str


def new_identity() -> Identity:
    """The authority's key is not kept, so nobody can steal it."""
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, now = _name("maest cluster CA"), datetime.datetime.now(datetime.timezone.utc)

    def signed(name: x509.Name, of: ec.EllipticCurvePrivateKey, use: x509.ExtensionType) -> str:
        public = of.public_key()
        return (
            x509.CertificateBuilder(issuer, name, public, x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(now + datetime.timedelta(days=3650))
            .add_extension(x509.BasicConstraints(ca=of is signer, path_length=None), critical=True)
            .add_extension(use, critical=False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
            )
            .sign(signer, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
            .decode()
        )

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Identity(
        signed(issuer, signer, signs_certificates),
        signed(_name(DOMAIN), key, x509.SubjectAlternativeName([x509.DNSName(DOMAIN)])),
        secret.decode(),
    )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common)])
