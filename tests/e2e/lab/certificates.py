"""A certificate authority for origins, whose certificates pass `openssl verify -x509_strict`."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def subject(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def alternative_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Authority:
    """`path` is its certificate. Make a second one to get an origin that nobody trusts."""

    def __init__(self, folder, name="Origins' test CA"):
        folder.mkdir()
        self.folder, self.name, self.path = folder, name, folder / "ca.pem"
        self._key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(name, self._key, is_ca=True, days_left=7)
        self.path.write_bytes(certificate.public_bytes(PEM))

    def issue(self, *names, expired=False):
        """Returns the path of a file with a certificate for `names`, and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(
            "origin", key, is_ca=False, days_left=-1 if expired else 6,
            extensions=[x509.SubjectAlternativeName([alternative_name(each) for each in names]),
                        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH])])
        path = self.folder / f"{certificate.serial_number:x}.pem"
        path.write_bytes(certificate.public_bytes(PEM) + key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return path

    def _sign(self, name, key, is_ca, days_left, extensions=()):
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(
            issuer_name=subject(self.name), subject_name=subject(name),
            public_key=key.public_key(), serial_number=x509.random_serial_number(),
            not_valid_before=(now - datetime.timedelta(days=2)).replace(tzinfo=None),
            not_valid_after=(now + datetime.timedelta(days=days_left)).replace(tzinfo=None))
        usage = x509.KeyUsage(
            digital_signature=not is_ca, key_cert_sign=is_ca, crl_sign=is_ca,
            content_commitment=False, key_encipherment=False, data_encipherment=False,
            key_agreement=False, encipher_only=False, decipher_only=False)
        for extension in (x509.BasicConstraints(is_ca, None), usage):
            builder = builder.add_extension(extension, critical=True)
        for extension in (
                x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
                *extensions):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256())


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


def client_context(*ca_files):
    """Trusts only `ca_files`, strictly, and tells a cut connection from a closed one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    for path in ca_files:
        context.load_verify_locations(path)
    return context
