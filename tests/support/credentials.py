"""A token server on loopback, and credentials files that point at it."""

from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.service import Service, error


@cache
def _private_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*pem).decode()


class TokenServer(Service):
    def __init__(self, lifetime=3600):
        super().__init__()
        self._valid = set()
        self._lifetime = lifetime
        self.intercept = self._issue

    def _issue(self, _request):
        token = f"token-{len(self.requests)}"
        self._valid.add(f"Bearer {token}")
        return 200, {"access_token": token, "expires_in": self._lifetime, "token_type": "Bearer"}

    def revoke(self):
        self._valid.clear()

    def check(self, request):
        return None if request.headers["Authorization"] in self._valid else error(401, "Invalid credentials.")

    def service_account_file(self, work):
        account = {"client_email": "sync@acme.iam.gserviceaccount.com", "private_key": _private_key()}
        return work.write("key.json", {"type": "service_account", "token_uri": f"{self.url}/token", **account})

    def federation_file(self, work):
        configuration = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.url}/token",
            "credential_source": {"file": work.write("subject.jwt", "the-pipelines-jwt")},
        }
        return work.write("key.json", configuration)
