"""A throwaway PostgreSQL cluster on loopback."""

import itertools
import os
import pwd
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from tests.support.gateway import eventually
from tests.support.requirements import lacking, program

PASSWORD = "database-password"


class Cluster:
    def __init__(self, programs, options):
        self._programs, self._options = programs, options
        self._log = Path(options["cwd"], "log")
        self._names = (f"store{number}" for number in itertools.count())
        self.port = free_port()

    def url(self, name="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        self.sql(f"CREATE DATABASE {(name := next(self._names))}")
        return self.url(name)

    def run(self, name, *arguments):
        command = [self._programs / name, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def sql(self, statement, url=None):
        return self.run("psql", "-XAtc", statement, url or self.url())

    def start(self, *settings):
        listening = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with self._log.open("wb") as output:
            self._server = subprocess.Popen(
                [self._programs / "postgres", "-D", "data", "-F", *listening, *settings],
                stderr=output,
                **self._options,
            )

        def is_ready():
            assert self._server.poll() is None, self._log.read_text()
            return "ready to accept connections" in self._log.read_text()

        eventually(is_ready, 60)

    @contextmanager
    def with_tls(self, certificate):
        """Offers TLS for a while, with this certificate of trustme's."""
        certificate.private_key_and_cert_chain_pem.write_to_path(file := self._log.with_name("server.pem"))
        os.chown(file, self._options.get("user", -1), -1)
        file.chmod(0o600)
        self.stop()
        self.start("--ssl=on", f"--ssl_cert_file={file}", f"--ssl_key_file={file}")
        try:
            yield
        finally:
            self.stop()
            self.start()

    def stop(self):
        self._server.send_signal(signal.SIGINT)
        self._server.wait(60)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers."""
        backends = map(
            int, self.sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()").split()
        )
        with frozen(self._server.pid, *backends):
            yield


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def frozen(*pids):
    def tell(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    tell(signal.SIGSTOP)
    try:
        yield
    finally:
        tell(signal.SIGCONT)


def replica_settings(url):
    return {
        "RAVENSPORT_DATABASE_URL": url,
        "RAVENSPORT_SECRET_KEY": "k" * 32,
        "RAVENSPORT_ADMIN_TOKEN": "t" * 32,
    }


@contextmanager
def running_postgresql():
    """Yield the URL of an empty database."""
    with running_cluster() as cluster:
        yield cluster.url()


@contextmanager
def running_cluster():
    programs = Path(program("initdb")).resolve().parent
    if not find_spec("asyncpg"):
        lacking("needs asyncpg, from the extra 'postgres'")
    with tempfile.TemporaryDirectory(prefix="postgresql-") as folder:
        options = {"cwd": folder, "env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (password_file := Path(folder, "password")).write_text(PASSWORD)
        password_file.chmod(0o644)
        login = ["--username=tester", "--auth=scram-sha-256", "--pwfile=password"]
        subprocess.run(
            [programs / "initdb", "-D", "data", "-E", "UTF8", "--no-sync", *login],
            check=True,
            stdout=subprocess.DEVNULL,
            **options,
        )
        cluster = Cluster(programs, options)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
