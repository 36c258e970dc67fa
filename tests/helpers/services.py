"""Real PostgreSQL and S3 servers on loopback, for the tests that can use them.

They need `postgres` and SeaweedFS's `weed` on PATH. CI fails rather than skip without them.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.helpers.processes import get_free_port, require_executable, wait_until


class Service:
    def start(self):
        no_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(
            self.command, cwd=self.directory, user=self.user, **no_output
        )
        try:
            wait_until(self.is_ready, 90)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(30)

    @contextmanager
    def freeze(self):
        """Stops the server and its child processes, whose sockets stay open."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        self.process.send_signal(signal.SIGSTOP)
        process_ids = [self.process.pid, *map(int, children.read_text().split())]
        try:
            for process_id in process_ids:
                os.kill(process_id, signal.SIGSTOP)
            yield
        finally:
            for process_id in process_ids:
                os.kill(process_id, signal.SIGCONT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.directory)


class Postgres(Service):
    stop_signal = signal.SIGQUIT  # no checkpoint, so the next start recovers as after a crash

    def __init__(self):
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self.directory, port = Path(tempfile.mkdtemp()), str(get_free_port())
        self.command = [
            require_executable("postgres"),
            "-D.",
            "-p",
            port,
            "-h",
            "127.0.0.1",
            "-k",
            "",
        ]
        if self.user:
            shutil.chown(self.directory, self.user)
        init_command = [
            require_executable("initdb"),
            "-D.",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(
            init_command, cwd=self.directory, user=self.user, check=True, capture_output=True
        )
        self.url = f"postgresql://test@127.0.0.1:{port}"

    def is_ready(self):
        try:
            psycopg.connect(f"{self.url}/postgres").close()
        except psycopg.OperationalError:
            return False
        return True

    def create_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def set_parameter(self, database_url, name, value):
        """Changes a default for the database's new sessions."""
        database_name = database_url.rpartition("/")[2]
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {database_name} SET {name} = '{value}'")

    def disconnect_clients(self, database_url):
        query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(query, [database_url.rpartition("/")[2]])


class S3(Service):
    user, stop_signal = None, signal.SIGKILL

    def __init__(self):
        self.directory, port = Path(tempfile.mkdtemp()), get_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.command = [
            require_executable("weed"),
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
        ]
        self.command += ["-s3", f"-s3.port={port}", f"-s3.port.grpc={get_free_port()}"]
        self.command += ["-master.volumeSizeLimitMB=64", "-volume.max=30"]
        self.command += ["-master.telemetry=false", "-s3.port.iceberg=0"]
        for part in ("master", "volume", "filer"):
            self.command += [
                f"-{part}.port={get_free_port()}",
                f"-{part}.port.grpc={get_free_port()}",
            ]
        key = {"accessKey": "test", "secretKey": uuid.uuid4().hex}
        user = {"name": "test", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
        writer_key = key | {"accessKey": "writer"}
        writer = {"name": "writer", "credentials": [writer_key], "actions": ["Read", "Write"]}
        (self.directory / "users.json").write_text(json.dumps({"identities": [user, writer]}))
        self.command.append("-s3.config=users.json")
        self.environment = {
            "AWS_ENDPOINT": self.url,
            "AWS_ACCESS_KEY_ID": key["accessKey"],
            "AWS_SECRET_ACCESS_KEY": key["secretKey"],
        }

    def is_ready(self):
        """SeaweedFS makes the bucket when its administrator first writes to it."""
        names = ("AWS_ENDPOINT", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        store = S3Store(
            "calls",
            config={name: self.environment[name] for name in names},
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        try:
            return store.put("probe", bytes(9999))
        except BaseError, OSError:
            return False

    def create_prefix(self):
        return f"s3://calls/{uuid.uuid4().hex}"
