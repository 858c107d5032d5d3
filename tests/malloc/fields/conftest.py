import json
import subprocess
from types import SimpleNamespace

import pytest

from harness import memshift, runtime_flags


class Project:
    def __init__(self, folder, files):
        self.folder = folder
        for name, text in files.items():
            self.write(name, text)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def text(self, command, *arguments):
        return memshift(self.folder, command, "-j1", *arguments)

    def run(self, command, *arguments):
        """The JSON report, with its exit status and its fields by name."""
        outcome = self.text(command, *arguments, "--format", "json")
        assert outcome.status in (0, 1, 3), outcome.text
        report = json.loads(outcome.stdout)
        fields = {each["name"]: each for each in report.get("fields", ())}
        return SimpleNamespace(**report | {"status": outcome.status, "fields": fields})

    def output(self, *sources):
        cflags, libs = runtime_flags()
        compiler = "g++" if sources[0].endswith(".cpp") else "gcc"
        command = [compiler, "-fsanitize=address", *sources, *cflags, *libs, "-o", "a.out"]
        subprocess.run(command, cwd=self.folder, check=True)
        return subprocess.check_output(["./a.out"], cwd=self.folder, text=True)


@pytest.fixture
def project(tmp_path):
    return lambda files: Project(tmp_path, files)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return lambda files: Project(tmp_path_factory.mktemp("project"), files)
