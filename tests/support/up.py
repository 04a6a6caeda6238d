"""`shardsim up` on free ports, with all that its processes log."""

import json
import os
import subprocess
import tempfile

from tests.support.programs import SHARDSIM


class Up:
    def __init__(self, *arguments, **options):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._read_bytes = 0
        command = [*SHARDSIM, "up", *arguments, "--port", "0", "--json"]
        self._process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=self._errors, **options
        )
        self.status = json.loads(self._process.stdout.readline())

    def new_errors(self):
        logged = os.pread(self._errors.fileno(), 2**20, self._read_bytes)
        self._read_bytes += len(logged)
        return logged.decode(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._errors, self._process:
            self._process.terminate()
