"""The Python that the README and the manual show."""

import re
import runpy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import assay

ROOT = Path(__file__).parents[2]


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_manuals_example_runs(tmp_path):
    script = tmp_path / "example.py"
    script.write_text(first_block("docs/python.md", "python"))
    assert not runpy.run_path(str(script))["report"]


def test_the_readmes_failure_is_real(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/bench/kernels")
    from attention import flash, heads_of

    def my_flash_attention(q, k, v):
        return flash(q, k, v, keys=-1)

    def torch_reference(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    torch.manual_seed(0)
    q, k, v = heads_of(torch.bfloat16, 3, 4, 2048, 64)
    got, want = my_flash_attention(q, k, v), torch_reference(q, k, v)
    torch.testing.assert_close(got, want, rtol=1e-2, atol=1e-2)
    with pytest.raises(AssertionError) as raised:
        eval(first_block("README.md", "python"), {"assay": assay, **locals()})
    printed = iter(raised.exconly().splitlines())
    for line in first_block("README.md", "text").splitlines():
        assert line.strip() == "..." or line in printed, line
