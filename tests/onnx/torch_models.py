"""Usage: torch_models.py ASSAY. Checks a GPT block and a small U-Net as PyTorch exports them.

It needs a Python with torch and onnxscript, so it is no part of `make test`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class GptBlock(nn.Module):
    def __init__(self, width=64, heads=4):
        super().__init__()
        self.heads = heads
        self.embedding = nn.Embedding(100, width)
        self.projections = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.RMSNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, tokens):
        x = self.embedding(tokens)
        parts = self.projections(x).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).flatten(2))
        return x + self.perceptron(x)


def stage(before, after):
    return nn.Sequential(
        *(nn.Conv2d(before, after, 3, padding=1), nn.GroupNorm(4, after), nn.SiLU()),
        *(nn.Conv2d(after, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()),
    )


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([stage(3, 8), stage(8, 16), stage(16, 16)])
        self.up = nn.Sequential(stage(32, 16), nn.ConvTranspose2d(16, 8, 2, 2))
        self.head = nn.Sequential(stage(16, 8), nn.Conv2d(8, 2, 1))

    def forward(self, image):
        fine = self.down[0](image)
        middle = self.down[1](functional.max_pool2d(fine, 2))
        coarse = self.down[2](functional.avg_pool2d(middle, 2))
        coarse = functional.interpolate(coarse, scale_factor=2, mode="bilinear")
        return self.head(torch.cat([fine, self.up(torch.cat([middle, coarse], 1))], 1))


def check(assay, model, x, opset, folder):
    path = folder / "model.onnx"
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(model.eval(), (x,), path, opset_version=opset, verbose=False, **names)
    print(f"{type(model).__name__} at opset {opset or 'default'}: ", end="", flush=True)
    subprocess.run([assay, "check", path], check=True)
    np.save(folder / "x.npy", x.numpy())
    run = [assay, "run", path, "--input", f"x={folder / 'x.npy'}", "--out", folder / "out"]
    subprocess.run(run, check=True, stdout=subprocess.DEVNULL)
    np.testing.assert_allclose(np.load(folder / "out/y.npy"), model(x).detach(), 1e-4, 1e-5)


if __name__ == "__main__":
    torch.manual_seed(0)
    for model, x in (
        (GptBlock(), torch.randint(100, (2, 16))),
        (UNet(), torch.randn(1, 3, 16, 16)),
    ):
        for opset in (None, 23):
            with tempfile.TemporaryDirectory() as folder:
                check(sys.argv[1], model, x, opset, Path(folder))
