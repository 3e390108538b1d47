"""One real Trino on the loopback interface, with tables in memory and no other connector."""

import http.client
import json
import os
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.parquet as pq
from stores.harness.minio import free_port

HOST = "127.0.0.1"
START_SECONDS = 180
JVM = ["-Xmx1g", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-XX:+ExitOnOutOfMemoryError"]
TYPES = {"int32": "INTEGER", "int64": "BIGINT", "string": "VARCHAR", "date32[day]": "DATE"}


class TrinoError(Exception):
    pass


def _constant(value, kind):
    text = "NULL" if value is None else f"from_utf8(X'{str(value).encode().hex()}')"
    return f"CAST({text} AS {TYPES[str(kind)]})"


class Trino:
    dialect = "trino"

    def __init__(self, scratch):
        servers = Path(os.environ["UNSKEW_TEST_SERVERS"])
        home = servers / "opt" / "trino-server"
        self.port = free_port()
        self._log = scratch / "server.log"
        settings = {
            "node.environment": "test",
            "node.id": "only",
            "node.bind-ip": HOST,
            "node.internal-address": HOST,
            "node.external-address": HOST,
            "http-server.http.port": self.port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://{HOST}:{self.port}",
            "web-ui.enabled": "false",
            # The tables are so small that Trino would otherwise broadcast them all.
            "join-distribution-type": "PARTITIONED",
        }
        (scratch / "etc" / "catalog").mkdir(parents=True)
        (scratch / "etc" / "catalog" / "memory.properties").write_text("connector.name=memory\n")
        (scratch / "etc" / "config.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        # Trino loads every plugin in this folder, and the package has about fifty.
        (scratch / "plugin").mkdir()
        (scratch / "plugin" / "memory").symlink_to(home / "plugin" / "memory")
        command = [servers / "bin" / "java", *JVM, f"-Djava.io.tmpdir={scratch}", "-Djdk.attach.allowAttachSelf=true"]
        command += ["-Dconfig=etc/config.properties", "-cp", home / "lib" / "*", "io.trino.server.TrinoServer"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(command, cwd=scratch, stdout=log, stderr=subprocess.STDOUT)

    def wait(self):
        deadline = time.monotonic() + START_SECONDS
        while "SERVER STARTED" not in (log := self._log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise TrinoError(f"Trino did not start:\n{log[-4000:]}")
            time.sleep(0.2)
        # The server takes queries for some seconds before it has found itself as a worker for the catalog.
        while True:
            try:
                self.run("DROP TABLE IF EXISTS ready", "CREATE TABLE ready AS SELECT 1 AS n", "SELECT n FROM ready")
                return
            except TrinoError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def load(self, folder):
        table = pq.read_table(folder)
        rows = [", ".join(map(_constant, row.values(), table.schema.types)) for row in table.to_pylist()]
        names = ", ".join(f'"{name}"' for name in table.schema.names)
        self.run(f"CREATE TABLE {folder.name} ({names}) AS VALUES {', '.join(f'({row})' for row in rows)}")

    def run(self, *statements):
        """Runs them in one new session. Returns the last one's column names and types, and its rows."""
        session = []
        for statement in statements:
            columns, rows = [], []
            page = self._request("POST", "/v1/statement", session, statement.encode())
            while True:
                if "error" in page:
                    raise TrinoError(f"{page['error']['message']}\n{statement}")
                columns = [(column["name"], column["type"]) for column in page.get("columns", [])] or columns
                rows += map(tuple, page.get("data", []))
                if "nextUri" not in page:
                    break
                page = self._request("GET", urlsplit(page["nextUri"]).path, session)
        return columns, rows

    def _request(self, method, path, session, body=None):
        headers = {"X-Trino-User": "test", "X-Trino-Catalog": "memory", "X-Trino-Schema": "default"}
        headers["X-Trino-Session"] = ",".join(session)
        connection = http.client.HTTPConnection(HOST, self.port, timeout=120)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if response.status != 200:
            raise TrinoError(f"HTTP {response.status}: {text}")
        session.extend(response.headers.get_all("X-Trino-Set-Session", []))
        return json.loads(text)
