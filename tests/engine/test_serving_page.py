"""docs/serving.md, as a reader follows it, with a real model."""

import shutil
import subprocess

import huggingface_hub
import pytest
from engines import free_port, listening_addresses, serving
from manual import assert_commands_print, commands_of
from product import ROOT


@pytest.mark.slow
def test_smollm2_answers_a_chat_request():
    if not huggingface_hub.try_to_load_from_cache("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"):
        pytest.skip("SmolLM2 has not been downloaded")
    shutil.copytree(ROOT / "examples", "examples")
    quantize, serve, *others = commands_of("serving.md")
    subprocess.run(["bash", "-c", quantize.text], check=True)
    port = free_port()
    with serving("bash", "-c", f"{serve.text.strip()} --port {port}", port=port) as server:
        assert {address.ip for address in listening_addresses(server)} == {"127.0.0.1"}
        assert_commands_print([each._replace(text=each.text.replace(":8000", f":{port}")) for each in others])
