"""An environment with none of the user's credentials, in which every address is one of the tests' own."""

import os

from .minio import HOST, KEY_ID, SECRET

KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
INHERITED = ("AWS_", "GOOGLE_", "GCE_", "SERVICE_ACCOUNT", "AZURE_", "IDENTITY_", "SPARK_CONNECT_", "SSL_CERT_")
URLS = [
    *["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS", "GOOGLE_BASE_URL", "AZURE_STORAGE_ENDPOINT", "AZURE_AUTHORITY_HOST"],
    *["AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"],
    # Whatever the variables above fail to redirect still ends at the decoy.
    *["HTTP_PROXY", "HTTPS_PROXY"],
]


def isolate(monkeypatch, home, decoy):
    for name in list(os.environ):
        if name.startswith(INHERITED) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    own = dict.fromkeys(URLS, decoy.url) | dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], decoy.address)
    own |= {"IDENTITY_ENDPOINT": f"{decoy.url}/token", "NO_PROXY": f"{HOST},localhost", "HOME": str(home)}
    export(monkeypatch, own)


def export(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
