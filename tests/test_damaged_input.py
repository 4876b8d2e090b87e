"""Whatever is done to a file, it is read or refused in words. Any other exception fails."""

from contextlib import suppress
from importlib.resources import files
from random import Random

import pytest
from statements import BAI2, CAMT, MT940
from support import write

import tieout
from tieout.datasets.files import open_files
from tieout.runner.guarded import stored
from tieout.runner.workspace import Workspace

ROUNDS = 80
PIECES = [
    b"",
    *(bytes([each]) for each in b",;/\n\r9X:-\"'<>[]{}\\&*$% \t\0\xff"),
    b"1e999",
    b"null",
    b"\xef\xbb\xbf",
]
SAMPLES = {
    "a.csv": 'Title\n\nid;name;amount\n1;"a;\n""b";1,50\n2;c;-3\n',
    "a.json": '{"data": [{"id": 1, "x": [1, {"y": null}]}, {"id": 2.5e3, "x": "\\u00e9"}]}',
    "a.jsonl": '{"id": 1, "x": true}\n{"id": 2, "y": {}}\n',
    "a.xml": '<?xml version="1.0"?><r><e id="1"><a>x</a><a>y</a></e><e id="2"><b c="d"/></e></r>',
    "fixed.txt": "0001Rent\n0002Food\n",
    "s.sta": MT940,
    "s.xml": CAMT,
    "s.bai": BAI2,
}


def damaged(text):
    chance = Random(1)
    for _ in range(ROUNDS):
        data = bytearray(text.encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([0, 1, 1, 9])] = chance.choice(PIECES)
        yield bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_data_file(name):
    read, spec = 0, tieout.File(name, layout="id:1-4,text:5-8" if name == "fixed.txt" else None)
    with Workspace() as workspace:
        for data in damaged(SAMPLES[name]):
            write(name, data)
            with suppress(tieout.TieoutError):
                stored(workspace.engine, open_files(spec, workspace.engine, workspace.context()), 9)
                read += 1
    assert read


def test_a_project_file():
    read = 0
    for data in damaged(files("tieout.demo").joinpath("tieout.yaml").read_text(encoding="utf-8")):
        with suppress(tieout.TieoutError):
            read += bool(tieout.Project.load(write("tieout.yaml", data)).checks)
    assert 0 < read < ROUNDS
