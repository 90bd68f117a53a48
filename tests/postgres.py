"""A real PostgreSQL with pgvector, of the test's own. `PG_CONFIG` chooses among several installations."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def _programs():
    config = shutil.which(os.environ.get("PG_CONFIG", "pg_config"))
    if config:
        programs, share = subprocess.check_output([config, "--bindir", "--sharedir"], text=True).splitlines()
        if Path(share, "extension/vector.control").exists():
            return Path(programs)
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop("PostgreSQL with pgvector is not installed")


@contextmanager
def server():
    """Gives its address: a socket in a private folder, and no port."""
    programs, user = _programs(), "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdin=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale")
        run("pg_ctl", "start", "--log=log", f"--options=-F -h '' -k {folder}")
        try:
            yield f"postgresql://postgres@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
