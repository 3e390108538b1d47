"""One real MinIO on the loopback interface, and just enough of a client to fill it."""

import hashlib
import hmac
import http.client
import json
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

HOST, REGION = "127.0.0.1", "us-east-1"
KEY_ID, SECRET = "AKIAONLYFORTHETESTS", "secret/of+the/tests0123456789"
START_SECONDS = 60


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def _signed(method, path, query, host):
    """The headers of a request under AWS Signature Version 4."""
    moment, payload = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), "UNSIGNED-PAYLOAD"
    headers = {"host": host, "x-amz-content-sha256": payload, "x-amz-date": moment}
    names, scope = ";".join(headers), [moment[:8], REGION, "s3", "aws4_request"]
    request = "\n".join([method, path, query, *(f"{k}:{v}" for k, v in headers.items()), "", names, payload])
    text = "\n".join(["AWS4-HMAC-SHA256", moment, "/".join(scope), hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{SECRET}".encode()
    for part in [*scope, text]:
        key = hmac.digest(key, part.encode(), "sha256")
    credential = "/".join([KEY_ID, *scope])
    return headers | {
        "authorization": f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={names}, Signature={key.hex()}"
    }


class Minio:
    def __init__(self, port):
        self.port, self._buckets = port, 0

    def send(self, method, path, body=b"", query=""):
        path = quote(f"/{path}")
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=60)) as connection:
            connection.request(method, f"{path}?{query}", body, _signed(method, path, query, f"{HOST}:{self.port}"))
            response = connection.getresponse()
            if response.status >= 300:
                raise OSError(f"MinIO answered {method} {path} with {response.status}: {response.read()}")

    def upload(self, folder, public=False):
        """Copies a folder into a new bucket, and returns that's name."""
        self._buckets += 1
        bucket = f"bucket{self._buckets}"
        self.send("PUT", bucket)
        if public:
            rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
            rule["Resource"] = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
            self.send("PUT", bucket, json.dumps({"Version": "2012-10-17", "Statement": [rule]}).encode(), "policy=")

        def put(path):
            self.send("PUT", f"{bucket}/{path.relative_to(folder).as_posix()}", path.read_bytes())

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put, filter(Path.is_file, folder.rglob("*"))))
        return bucket


@contextmanager
def running(scratch):
    minio, log = Minio(free_port()), scratch / "server.log"
    command = [Path(os.environ["UNSKEW_TEST_SERVERS"], "bin", "minio"), "server", scratch / "data"]
    env = {"HOME": str(scratch), "MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_CI_CD": "on"}
    env |= dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off")
    with log.open("wb") as out:
        process = subprocess.Popen([*command, "--address", f"{HOST}:{minio.port}"], env=env, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + START_SECONDS
        while True:
            with suppress(OSError):
                minio.send("GET", "")
                break
            if process.poll() is not None or time.monotonic() > deadline:
                raise OSError(f"MinIO did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield minio
    finally:
        process.kill()
        process.wait()
