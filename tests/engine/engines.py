"""Starts vLLM through cubesim's launcher, and leaves none of its processes behind."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import requests

LAUNCHER = [sys.executable, "-m", "cubesim.torch_npu"]
TIMEOUT_S = 900


def end_of_log():
    return Path("engine.log").read_text()[-20_000:]


@contextlib.contextmanager
def started(*command):
    with open("engine.log", "w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT, start_new_session=True)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def generate(soc, options, prompts, profiled):
    """For each prompt, the tokens that follow, and at each of them the likeliest tokens' log-probabilities."""
    arguments = map(json.dumps, (options, prompts, profiled))
    with started(*LAUNCHER, "--soc", soc, Path(__file__).with_name("generate.py"), *arguments) as process:
        assert process.wait(TIMEOUT_S) == 0, end_of_log()
    return json.loads(Path("answers.json").read_text())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening_addresses(process):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return {each.laddr for member in family for each in member.net_connections() if each.status == psutil.CONN_LISTEN}


@contextlib.contextmanager
def serving(*command, port):
    """Yields the server's process once it is healthy."""
    with started(*command) as process:
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            assert process.poll() is None and time.monotonic() < deadline, end_of_log()
            with contextlib.suppress(requests.ConnectionError):
                if requests.get(f"http://127.0.0.1:{port}/health", timeout=TIMEOUT_S).ok:
                    break
            time.sleep(0.5)
        yield process


def post(port, path, **body):
    response = requests.post(f"http://127.0.0.1:{port}{path}", json=body, timeout=TIMEOUT_S)
    assert response.ok, response.text + end_of_log()
    return response.json() if response.content else None
