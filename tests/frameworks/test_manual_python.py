"""The Python that the README and the manual show."""

import re
import runpy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import assay

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_manuals_examples_run(tmp_path):
    script = tmp_path / "example.py"
    first, *others = blocks("docs/python.md", "python")
    script.write_text(first)
    assert not runpy.run_path(str(script))["report"]
    assert others
    for example in others:  # each has its own assertions
        script.write_text(example)
        runpy.run_path(str(script))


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
        eval(blocks("README.md", "python")[0], {"assay": assay, **locals()})
    printed = iter(raised.exconly().splitlines())
    for line in blocks("README.md", "text")[0].splitlines():
        assert line.strip() == "..." or line in printed, line
