"""Installs the product as a user would, with none of the tests' own packages."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import write

ROOT = Path(__file__).parents[1]


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(("origin", "extras"), [("wheel", ""), ("git", "[postgresql,mysql,delta]")])
def test_installs_outside_the_checkout(origin, extras):
    shutil.copytree(ROOT / "src", "clone/src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, "clone")
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "./clone")
        url = next(Path.cwd().glob("*.whl")).as_uri()
    else:
        for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
            run(
                "git",
                "-C",
                "clone",
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.com",
                *step,
            )
        url = "git+file://localhost" + Path("clone").absolute().as_posix()
    run(
        *pip,
        "--python",
        "env/bin/python",
        "install",
        "--no-compile",
        "-c",
        ROOT / "requirements/dev.txt",
        f"tieout{extras} @ {url}",
    )
    shutil.rmtree("clone")

    write("a.csv", "id,amount\n1,2\n")
    assert "SUCCESS" in run(
        "env/bin/tieout", "diff", "a.csv", "a.csv", "-o", "r.html", "-o", "r.xlsx"
    )
    assert "SUCCESS" in run("env/bin/tieout", "match", "a.csv", "a.csv", "--reference", "id")
    if extras:
        run(
            "env/bin/python",
            "-c",
            "import deltalake, pyarrow; deltalake.write_deltalake('d', pyarrow.table({'id': [1], 'amount': [2]}))",
        )
        assert "SUCCESS" in run("env/bin/tieout", "diff", "a.csv", "d")
    else:
        assert ".[postgresql]" in run(
            "env/bin/tieout", "diff", "a.csv", "postgresql://127.0.0.1:1/db#t", status=2
        )
        run("env/bin/python", "-c", "import tieout.web.app, tieout.demo.month")
    [home] = Path("env").glob("lib/*/site-packages/tieout")
    own = (each for each in (ROOT / "src/tieout").rglob("*.*") if each.suffix != ".pyc")
    assert [
        each for each in own if not (home / each.relative_to(ROOT / "src/tieout")).exists()
    ] == []
