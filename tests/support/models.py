"""Graphs of layers and networks, as lists of lines."""

import math


def inputs(dtype, **shapes):
    return [
        f"{name} = input({dtype}, {list(shape)}, seed={seed})"
        for seed, (name, shape) in enumerate(shapes.items(), 1)
    ]


def matmul(dtype, rows, length, columns):
    return [*inputs(dtype, a=(rows, length), b=(length, columns)), "y = matmul(a, b)"]


def attention(dtype, keys, causal="true", heads=1):
    shape = (heads, keys, 64)
    return [*inputs(dtype, q=shape, k=shape, v=shape), f"y = attention(q, k, v, causal={causal})"]


def norm(op, dtype, rows=4, width=4096):
    lines = inputs(dtype, x=(rows, width), w=(width,))
    if op == "rms_norm":
        return [*lines, "y = rms_norm(x, w, eps=1e-6)"]
    return [*lines, f"b = input({dtype}, [{width}], seed=3)", "y = layer_norm(x, w, b, eps=1e-6)"]


class Network:
    """Its weights keep the signal's size from layer to layer."""

    def __init__(self, dtype, rows, width):
        self.dtype = dtype
        self.lines = inputs(dtype, x=(rows, width))

    def add(self, name, text):
        self.lines.append(f"{name} = {text}")
        return name

    def parameter(self, name, *shape):
        return self.add(name, f"input({self.dtype}, {list(shape)}, seed={len(self.lines) + 1})")

    def dense(self, name, x, fan_in, fan_out):
        drawn = self.parameter(f"{name}.drawn", fan_in, fan_out)
        weight = self.add(f"{name}.weight", f"mul({drawn}, {math.sqrt(6 / fan_in)})")
        product = self.add(f"{name}.product", f"matmul({x}, {weight})")
        return self.add(name, f"add({product}, {self.parameter(f'{name}.bias', fan_out)})")

    def norm(self, name, x, width):
        weight, bias = (self.parameter(f"{name}.{part}", width) for part in ("weight", "bias"))
        return self.add(name, f"layer_norm({x}, {weight}, {bias})")


def perceptron(layers, width, dtype="f32"):
    net, x = Network(dtype, 4, width), "x"
    for i in range(layers):
        x = net.add(f"relu{i}", f"relu({net.dense(f'dense{i}', x, width, width)})")
    return net.lines


def transformer(blocks, width, tokens=32, dtype="f32"):
    net, x, heads = Network(dtype, tokens, width), "x", 4
    for i in range(blocks):
        normal = net.norm(f"norm{i}a", x, width)
        parts = []
        for part in (f"q{i}", f"k{i}", f"v{i}"):
            net.dense(part, normal, width, width)
            net.add(f"{part}.split", f"reshape({part}, [{tokens}, {heads}, {width // heads}])")
            parts.append(net.add(f"{part}.heads", f"permute({part}.split, [1, 0, 2])"))
        net.add(f"attention{i}", f"attention({', '.join(parts)}, causal=true)")
        net.add(f"moved{i}", f"permute(attention{i}, [1, 0, 2])")
        joined = net.add(f"joined{i}", f"reshape(moved{i}, [{tokens}, {width}])")
        x = net.add(f"middle{i}", f"add({x}, {net.dense(f'out{i}', joined, width, width)})")
        up = net.dense(f"up{i}", net.norm(f"norm{i}b", x, width), width, 4 * width)
        down = net.dense(f"down{i}", net.add(f"gelu{i}", f"gelu({up})"), 4 * width, width)
        x = net.add(f"block{i}", f"add({x}, {down})")
    return net.lines


def names_of(lines, op):
    return [line.split(" = ")[0] for line in lines if f" = {op}(" in line]


def first_user(lines, name):
    """None for a value that nothing uses."""
    operands = ((line, line.partition("(")[2].rstrip(")").split(", ")) for line in lines)
    return next((line.split(" = ")[0] for line, used in operands if name in used), None)
