import re
import shutil
import socket
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn

from tieout.demo.month import live_through
from tieout.project.connections import only_the_hub
from tieout.web.app import create
from tieout.web.board import Board


class Client(httpx.Client):
    def submit(self, path, page="/login", files=None, **fields):
        """As a form on one of our pages would."""
        token = re.search(r'name="csrf" value="(\w+)"', self.get(page).text)[1]
        return self.post(path, data=fields | {"csrf": token}, files=files)


@pytest.fixture
def serving():
    @contextmanager
    def served(**options):
        project = Path("tieout.yaml").absolute()
        with (
            closing(Board(only_the_hub(project), project)) as board,
            socket.create_server(("127.0.0.1", 0)) as listener,
        ):
            server = uvicorn.Server(uvicorn.Config(create(board, **options), log_level="error"))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                with Client(
                    base_url=f"http://127.0.0.1:{listener.getsockname()[1]}",
                    timeout=60,
                    trust_env=False,
                ) as client:
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return served


@pytest.fixture(scope="session")
def _month(tmp_path_factory):
    folder = tmp_path_factory.mktemp("month")
    live_through(folder, print)
    return folder


@pytest.fixture
def demo(_month, serving):
    shutil.copytree(_month, ".", dirs_exist_ok=True)
    with serving() as client:
        yield client
