"""Small projects on disk, from tables of file names and contents."""

import json
import subprocess

MAIN = "int main(void) { return 0; }\n"


def write(root, files):
    for name, contents in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return root


def write_database(folder, *entries):
    write(folder, {"compile_commands.json": json.dumps(entries, default=str)})


def entry(directory, file, command):
    form = "command" if isinstance(command, str) else "arguments"
    return {"directory": directory, "file": file, form: command}


def git_init(root):
    subprocess.run(["git", "init", "-q", root], check=True)


def unit_for(project, path):
    (unit,) = (unit for unit in project.units if unit.path == path)
    return unit


def codes(project):
    return [note.code for note in project.notes]


def compiler_errors(unit):
    done = subprocess.run(unit.arguments, cwd=unit.directory, capture_output=True, text=True)
    return done.stderr if done.returncode else ""
