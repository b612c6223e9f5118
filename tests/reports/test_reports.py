"""`cubesim report` on the JSON of every command."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from product import cubesim, layer, saved

HOSTILE = "<img src=x onerror=alert(1)>$\\frac$"


@pytest.mark.parametrize(
    ("line", "pictures", "finding"),
    [
        ("run --m 512 --k 1024 --n 1024 --per-token", {"timeline", "causes", "roofline", "buffers"}, "is bound by"),
        ("run --m 8 --k 64 --n 64 --no-timing", {"buffers"}, "kernel runs on"),
        ("tune --m 64 --k 512 --n 512 --effort 0.05", {"blocks"}, "less than the vendor's"),
        ("sweep --m 1:4096:x4,0 --k 512 --n 512,1024", {"sweep"}, "14 problems take from"),
        ("correlate runs.csv", {"correlation"}, "Over 2 shapes"),
        (
            "verify --x1 x1.npy --x2 x2.npy --x2-scale x2_scale.npy --expected expected.npy",
            {"mismatches", "ulps"},
            "of 832 outputs differ",
        ),
    ],
)
def test_a_page_stands_alone_and_states_its_finding(line, pictures, finding):
    saved(**layer(), expected=np.ones((13, 64), np.float16))
    Path("runs.csv").write_text("m,k,n,duration_us\n1,512,512,10\n512,4096,4096,50\n")
    Path("result.json").write_text(cubesim(f"{line} --json", status=int(line.startswith("verify"))).stdout)
    cubesim("report result.json --png pictures")
    page = Path("result.html").read_text()
    assert {path.stem for path in Path("pictures").iterdir()} == pictures
    assert page.count("data:image/png") == page.count("<figcaption>") == len(pictures)
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert finding in html.unescape(re.search('class="finding">(.*)</p>', page)[1])


def test_users_text_stays_text():
    Path("soc.toml").write_text(f"format_version = 1\nbase = '910B3'\nname = '{HOSTILE}'\n")
    result = cubesim("sweep --soc soc.toml,910B3 --m 1,2 --k 64 --n 64 --json").stdout
    cubesim("report - -o page.html", input=result)
    page = Path("page.html").read_text()
    assert "<img src=x" not in page
    assert HOSTILE in html.unescape(page)


def test_a_private_page_stays_private():
    Path("page.html").touch(0o600)
    cubesim("report - -o page.html", input=cubesim("tiling --m 8 --k 64 --n 64 --json").stdout)
    assert "kernel runs on" in Path("page.html").read_text()
    assert Path("page.html").stat().st_mode & 0o777 == 0o600
