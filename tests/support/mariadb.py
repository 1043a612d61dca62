"""A throwaway MariaDB server on loopback."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.postgres import free_port

ODBC_DRIVER = "MariaDB Unicode"


def find_server():
    """Debian keeps it off an ordinary user's PATH."""
    return shutil.which("mariadbd", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


@contextmanager
def running_server():
    """Yields the server's port. It asks for no password, so it needs no system tables."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="dts-mariadb-") as folder:
        log = Path(folder, "server.log")
        options = {
            "user": getpass.getuser(),
            "datadir": folder,
            "tmpdir": folder,  # A server that starts deletes any other's temporary tables there.
            "socket": f"{folder}/socket",
            "log-error": log,
            "bind-address": "127.0.0.1",
            "port": port,
            "character-set-server": "utf8mb4",
            "innodb-flush-log-at-trx-commit": 0,
            "innodb-flush-method": "nosync",
            "innodb-log-file-size": "16M",
        }
        arguments = [f"--{name}={value}" for name, value in options.items()]
        command = [find_server(), "--no-defaults", "--skip-grant-tables", *arguments]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert server.poll() is None, f"MariaDB did not start:\n{log.read_text()}"
                    time.sleep(0.05)
                yield port
            finally:
                server.kill()


def create_database(port, name):
    import pymysql

    with closing(pymysql.connect(host="127.0.0.1", port=port, user="dts")) as connection:
        connection.cursor().execute(f"CREATE DATABASE {name}")
