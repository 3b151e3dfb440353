"""A certificate authority for the scripted provider, apart from mitmproxy's."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOSTS = (
    "localhost",
    "api.anthropic.com",
    "api.openai.com",
    "api.deepseek.com",
    "generativelanguage.googleapis.com",
    "chatgpt.com",
    "api.githubcopilot.com",
    "bedrock-runtime.us-east-1.amazonaws.com",
    "openrouter.ai",
    "opencode.ai",
    "api.groq.com",
    "api.mistral.ai",
    "api.minimax.io",
    "api.x.ai",
    "*.example.test",
)


def make(folder, *, critical=True):
    """Returns the files of the authority's certificate, and of the server's with its key."""
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    names = [*map(x509.DNSName, HOSTS), x509.IPAddress(ip_address("127.0.0.1"))]
    may_sign = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    is_ca = x509.BasicConstraints(True, None)
    ca = _certificate("Test CA", ca_key, ca_key, [is_ca, may_sign], [is_ca] if critical else [])
    server = _certificate("provider", key, ca_key, [x509.SubjectAlternativeName(names)])
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "ca.pem").write_bytes(ca.public_bytes(pem))
    (folder / "server.pem").write_bytes(secret + server.public_bytes(pem))
    return folder / "ca.pem", folder / "server.pem"


def _certificate(name, key, ca_key, extensions, critical=()):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=Test CA"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=1),
    )
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
    ]
    for extension in extensions + identifiers:
        builder = builder.add_extension(extension, extension in critical)
    return builder.sign(ca_key, hashes.SHA256())
