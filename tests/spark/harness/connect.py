"""A Spark Connect server inside the tests' one Spark, and TLS before it."""

import asyncio
import os
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

HOST = "127.0.0.1"
TOKEN = "spark.connect.authenticate.token"


class Connect:
    def __init__(self, cluster):
        self._spark = cluster.spark
        jvm = self._spark._jvm
        self._service = getattr(getattr(jvm.org.apache.spark.sql.connect.service, "SparkConnectService$"), "MODULE$")
        self._conf, self._nothing = self._spark.sparkContext._jsc.sc().conf(), jvm.scala.Option.empty()
        self._conf.set("spark.connect.grpc.binding.address", HOST).set("spark.connect.grpc.binding.port", "0")

    @property
    def port(self):
        return self._service.localPort()

    @property
    def url(self):
        return f"sc://{HOST}:{self.port}"

    def start(self):
        self._service.start(self._spark.sparkContext._jsc.sc())

    def stop(self):
        self._service.stop(self._nothing, self._nothing)

    def session(self, user, identity):
        """The JVM's own object for a client's session."""
        return self._service.getOrCreateIsolatedSession(user, identity).session()

    @contextmanager
    def demanding(self, token):
        self.stop()
        self._conf.set(TOKEN, token)
        self.start()
        try:
            yield
        finally:
            self.stop()
            self._conf.remove(TOKEN)
            self.start()

    @contextmanager
    def configured(self, settings):
        """Sessions that start in the block have these settings."""
        conf = self._spark._jsparkSession.sharedState().conf()
        before = {name: conf.get(name, None) for name in settings}
        for name, value in settings.items():
            conf.set(name, value)
        try:
            yield
        finally:
            for name, value in before.items():
                conf.remove(name) if value is None else conf.set(name, value)


def certify(folder):
    """Makes an authority, and a certificate of its for HOST. Returns the authority's file."""
    openssl = Path(os.environ["UNSKEW_TEST_SERVERS"], "bin", "openssl")
    server = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName=IP:{HOST}"]
    for name, is_authority, more in [("ca", "TRUE", []), ("server", "FALSE", server)]:
        command = [openssl, "req", "-config", os.devnull, "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command += ["-addext", f"basicConstraints=critical,CA:{is_authority}", *more]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


@contextmanager
def tls_proxy(folder, port):
    """Gives a port that speaks TLS with the certificate in `folder`, and passes what it hears to `port`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
        writer.close()

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection(HOST, port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        server, loop = runner.run(asyncio.start_server(relay, HOST, 0, ssl=context)), runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()
