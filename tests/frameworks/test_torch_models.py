"""Transformer blocks in the style of Hugging Face's, and PyTorch's own layers."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import assay
from torch_cases import Draw, check

WIDTH, HEADS, LENGTH = 16, 4, 6
HEAD = WIDTH // HEADS


def angles(x):
    frequencies = 1.0 / 10000 ** (torch.arange(0, x.shape[-1], 2).float() / x.shape[-1])
    return torch.outer(torch.arange(x.shape[-2]).float(), frequencies)


def rope_by_halves(x):
    both = torch.cat([angles(x)] * 2, -1)
    first, second = x.chunk(2, -1)
    return x * both.cos().to(x.dtype) + torch.cat([-second, first], -1) * both.sin().to(x.dtype)


def rope_interleaved(x):
    even, odd, theta = x[..., 0::2].float(), x[..., 1::2].float(), angles(x)
    pairs = [even * theta.cos() - odd * theta.sin(), even * theta.sin() + odd * theta.cos()]
    return torch.stack(pairs, -1).flatten(-2).type_as(x)


def turned(x, turns):
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns[None, : x.shape[-2]]).flatten(-2).type_as(x)


def rope_complex(x):
    return turned(x, torch.polar(torch.ones(()), angles(x)))


TURNS = torch.polar(torch.ones(()), angles(torch.empty(32, 8)))


def rope_from_a_table(x):
    return turned(x, TURNS)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "rope", [rope_by_halves, rope_interleaved, rope_complex, rope_from_a_table]
)
def test_rope(rope, dtype):
    check(rope, Draw(dtype)(2, LENGTH, 8))


class RootMeanSquare(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(WIDTH) + 0.5)

    def forward(self, hidden):
        wide = hidden.to(torch.float32)
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
        return self.weight * wide.to(hidden.dtype)


class LlamaBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = RootMeanSquare(), RootMeanSquare()
        self.q, self.out = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.k, self.v = (nn.Linear(WIDTH, WIDTH // 2, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(WIDTH, 2 * WIDTH, bias=False) for _ in range(2))
        self.down = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, hidden):
        x = self.first_norm(hidden)
        q, k, v = (
            layer(x).view(*x.shape[:2], -1, HEAD).transpose(1, 2)
            for layer in (self.q, self.k, self.v)
        )
        x = F.scaled_dot_product_attention(
            rope_by_halves(q), rope_by_halves(k), v, is_causal=True, enable_gqa=True
        )
        hidden = hidden + self.out(x.transpose(1, 2).reshape(hidden.shape))
        x = self.second_norm(hidden)
        return hidden + self.down(F.silu(self.gate(x)) * self.up(x))


class BertBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, WIDTH, padding_idx=0), nn.Embedding(32, WIDTH)
        self.register_buffer("positions", torch.arange(32)[None])
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH, eps=1e-12) for _ in range(3))
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH), nn.Dropout(0.1)
        )

    def forward(self, input_ids, attention_mask):
        hidden = self.norms[0](
            self.words(input_ids) + self.places(self.positions[:, : input_ids.size(1)])
        )
        q, k, v = self.qkv(hidden).unflatten(-1, (3, HEADS, HEAD)).permute(2, 0, 3, 1, 4)
        mask = (1.0 - attention_mask[:, None, None, :].to(q.dtype)) * torch.finfo(q.dtype).min
        probabilities = F.softmax(q @ k.transpose(-1, -2) / math.sqrt(HEAD) + mask, dim=-1)
        hidden = self.norms[1](hidden + self.out((probabilities @ v).transpose(1, 2).flatten(2)))
        return {"hidden": self.norms[2](hidden + self.mlp(hidden)), "attentions": probabilities}


@pytest.fixture(autouse=True)
def same_weights():
    torch.manual_seed(1)


def test_llama_block():
    block, hidden = LlamaBlock(), Draw()(2, LENGTH, WIDTH)
    check(block, hidden)
    wrong = LlamaBlock()
    wrong.load_state_dict(block.state_dict() | {"k.weight": block.k.weight * 1.05})
    assert assay.judge(wrong(hidden), block, hidden).verdict == "fail"


def test_llama_block_backward():
    draw = Draw()
    check(assay.vjp(LlamaBlock()), draw(1, LENGTH, WIDTH), draw(1, LENGTH, WIDTH))


def test_bert_block():
    mask = torch.arange(LENGTH) < torch.tensor([[LENGTH], [4]])
    check(BertBlock().eval(), Draw().integers(0, 50, 2, LENGTH), attention_mask=mask.long())


LAYERS = {
    "TransformerEncoderLayer": lambda: nn.TransformerEncoderLayer(
        WIDTH, HEADS, 32, batch_first=True
    ),
    "GRUCell": lambda: nn.Sequential(nn.Flatten(0, 1), nn.GRUCell(WIDTH, 8)),
    "convolutional": lambda: nn.Sequential(
        nn.Conv1d(LENGTH, 4, 3), nn.BatchNorm1d(4), nn.ReLU(inplace=True), nn.MaxPool1d(2)
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    check(LAYERS[name]().eval(), Draw()(2, LENGTH, WIDTH))
