"""A kernel from an operator project that vllm-ascend ships as source."""

import importlib.metadata
from pathlib import Path

import numpy as np
import pytest
from ascendc import COMPILERS, PROGRAMS, using
from product import cubesim, run_program

HOST = """
#include "host.h"

int main(int count, char** words) {
    const Case test(count, words);
    uint8_t* cache = test.Load("cache.bin");
    cubesimSetTilingKey(2);
    store_kv_block<<<2, nullptr, test.stream>>>(test.Load("keys.bin"), cache, test.Load("lengths.bin"),
        test.Load("sources.bin"), test.Load("targets.bin"), nullptr, test.Load("tiling.bin"));
    test.Save("cache.bin", cache, 32 * 20 * 2);
}
"""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_store_kv_block_builds_unchanged_and_fills_the_cache(compiler):
    (kernel,) = (path.locate() for path in importlib.metadata.files("vllm-ascend") if path.name == "store_kv_block.cpp")
    Path("main.asc").write_text(f'#include "{kernel}"' + HOST)
    cubesim("cc main.asc", f"-I{PROGRAMS}", env=using(compiler))

    keys, cache = np.random.default_rng(0).normal(size=(2, 32, 20)).astype(np.float16)
    lengths, sources, targets = np.int32([[3, 8, 1], [0, 3, 11], [5, 16, 8]])
    tiling = np.uint32([8, 2, 20, 1, 1, 12, 32, 3])
    files = {"keys": keys, "cache": cache, "lengths": lengths, "sources": sources, "targets": targets, "tiling": tiling}
    for name, tensor in files.items():
        tensor.tofile(f"{name}.bin")
    assert run_program("./a.out").stderr == ""
    for length, source, target in zip(lengths, sources, targets, strict=True):
        cache[target : target + length] = keys[source : source + length]
    assert Path("cache.bin").read_bytes() == cache.tobytes()
