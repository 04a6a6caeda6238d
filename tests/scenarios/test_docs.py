"""The manual: its tables match the code, its links lead somewhere, and its examples run.

A `python` block is a pytest file. A `console` block that starts a cluster "in another terminal" is
typed against that cluster: each command must succeed, and print what is shown, if anything is.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate import filled
from shardsim.cluster.options import Options

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ELSEWHERE = "# in another terminal"


def blocks(language, holding=""):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
        )
        if holding in block
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_generated_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert filled(text) == text, "run: python docs/generate.py"
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("block", blocks("python"))
def test_python_example(block, tmp_path):
    (tmp_path / "test_example.py").write_text(block)
    runner = ["-m", "pytest", "-q", "-p", "no:cacheprovider"] if "def test_" in block else []
    command = [sys.executable, *runner, "test_example.py"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@pytest.mark.parametrize("block", [b for b in blocks("toml") if "[tool." not in b.values[0]])
def test_config_example(block, tmp_path):
    (tmp_path / "example.toml").write_text(block)
    assert Options.load(tmp_path / "example.toml") != Options()


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="redis-cli is not installed")
@pytest.mark.parametrize("block", blocks("console", ELSEWHERE))
def test_console_example(block, cleanup, tmp_path):
    (launch, _), *steps = (part.partition("\n")[::2] for part in re.split(r"(?m)^\$ ", block)[1:])
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [*shlex.split(launch, comments=True), "--port", "0", "--json"]
    up = cleanup(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
    try:
        router = json.loads(up.stdout.readline())["router"]
        env["SHARDSIM_ENDPOINT"] = router["endpoint"]
        for typed, shown in steps:
            line = typed.replace("-p 7400", f"-p {router['port']}")
            assert "redis-cli" not in typed or line != typed, "redis-cli must be given its port"
            ended = subprocess.run(
                line, shell=True, env=env, cwd=tmp_path, capture_output=True, text=True
            )
            assert ended.returncode == 0, typed + ended.stderr
            assert ended.stdout == (shown or ended.stdout), typed
    finally:
        up.terminate()
