"""Fused ops and windows, as calls of PyTorch's own kernels for them."""

import math
from collections.abc import Callable

from assay_port import Unsupported
from assay_port.source import Site, spell


def flat_widths(pairs: list[list[int]]) -> str:
    """F.pad takes one list, from the last axis back."""
    return spell([end for pair in reversed(pairs) for end in pair])


def in_both_formats(site: Site, form: str) -> list[str]:
    """Images whose channels come last in memory have kernels of their own."""
    name = {4: "channels_last", 5: "channels_last_3d"}.get(len(site.result.shape))
    moved = f"{{0}}.contiguous(memory_format=torch.{name})"
    return [form, form.replace("{0}", moved)] if name else [form]


def require_elements(site: Site) -> None:
    if not all(math.prod(x.shape[1:]) for x in (*site.types, site.result)):
        raise Unsupported(f"in PyTorch's {site.statement.op}, only the batch may be empty")


def is_uneven(site: Site) -> bool:
    return not isinstance(site["padding"][0], int)


def conv(site: Site) -> list[str]:
    require_elements(site)
    x, padding = "{0}", "{padding}"
    if is_uneven(site):
        x, padding = f"F.pad({{0}}, {flat_widths(site['padding'])})", "0"
    call = (
        f"F.{site.statement.op}({x}, {{1}}, None, {{stride}}, {padding}, {{dilation}}, {{groups}})"
    )
    return in_both_formats(site, call)


def conv_transpose(site: Site) -> list[str]:
    require_elements(site)
    if is_uneven(site):
        raise Unsupported("a transposed convolution pads both ends alike")
    options = "{stride}, {padding}, {output_padding}, {groups}, {dilation}"
    return in_both_formats(site, f"F.{site.statement.op}({{0}}, {{1}}, None, {options})")


def pool(site: Site) -> list[str]:
    require_elements(site)
    if is_uneven(site) or any(
        2 * padding > size for padding, size in zip(site["padding"], site["kernel"], strict=True)
    ):
        raise Unsupported("a pool pads both ends alike, by at most half of its kernel")
    op = site.statement.op
    if op == "avgpool3d" and any(
        size < kernel for size, kernel in zip(site.types[0].shape[2:], site["kernel"], strict=True)
    ):
        raise Unsupported("avg_pool3d takes no kernel that is larger than its input")
    options = "{kernel}, {stride}, {padding}" + ", count_include_pad=False" * op.startswith("avg")
    call = f"F.{op[:3]}_{op[3:]}({{0}}, {options})"
    # With the channels last, an integer pool refuses more places than its dtype can count.
    return in_both_formats(site, call) if site.result.is_float else [call]


def resize(site: Site) -> list[str]:
    old, new = site.types[0].shape, site.result.shape
    if old == new:
        return ["{0}"]
    first = next(axis for axis in range(len(new)) if old[axis] != new[axis])
    if site["mode"] == "cubic":
        first = len(new) - 2 if old[:-2] == new[:-2] else -1
    rank = len(new) - first
    if first < 0 or rank > 3 or not math.prod(new):
        raise Unsupported("interpolate takes up to three axes, two if cubic, and no empty one")
    if site["mode"] == "nearest":
        mode = {"asymmetric": "'nearest'", "half_pixel": "'nearest-exact'"}.get(site["coordinates"])
    else:
        name = ("", "bi", "tri")[rank - 1] + site["mode"]
        modes = {"half_pixel": f"'{name}'", "align_corners": f"'{name}', align_corners=True"}
        mode = modes.get(site["coordinates"])
    if not mode:
        raise Unsupported(f"interpolate has no {site['mode']} mode with {site['coordinates']}")
    image = f"{{0}}.reshape({spell((1, math.prod(old[:first]), *old[first:]))})"
    return [f"F.interpolate({image}, {spell(new[first:])}, mode={mode}).reshape({{shape}})"]


def attention(site: Site) -> list[str]:
    """The flash kernel takes only operands of rank 4, so one spelling gives them that rank."""
    q, k = site.types[0].shape, site.types[1].shape
    has_mask = len(site.types) > 3
    if site["softcap"].value or (has_mask and site["causal"]):
        raise Unsupported("attention has no softcap, and takes a mask or is causal, not both")
    options = f"{{3}}.expand({spell((*q[:-1], k[-2]))})" if has_mask else "is_causal={causal}"
    options += ", scale={scale}" + ", enable_gqa=True" * (len(q) > 2 and k[-3] != q[-3])
    lift = f"[{'None, ' * (4 - len(q))}...]" if len(q) < 4 else ""
    call = "F.scaled_dot_product_attention"
    lifted = f"{call}({{0}}{lift}, {{1}}{lift}, {{2}}{lift}, {options}).reshape({{shape}})"
    return [*[lifted] * bool(lift), f"{call}({{0}}, {{1}}, {{2}}, {options})"]


def norm(site: Site) -> list[str]:
    op, shape = site.statement.op, spell(site.types[1].shape)
    bias = f"{{2}}.expand({shape}), " if op == "layer_norm" else ""
    return [f"F.{op}({{0}}, {shape}, {{1}}, {bias}{{eps}})"]


WINDOWS = {"conv": conv, "conv_transpose": conv_transpose, "maxpool": pool, "avgpool": pool}
LAYERS: dict[str, Callable[[Site], list[str]]] = {
    **{f"{op}{rank}d": form for op, form in WINDOWS.items() for rank in (1, 2, 3)},
    "gelu": lambda site: [
        "F.gelu({0}, approximate='tanh')" if site["approximate"] else "F.gelu({0})"
    ],
    "silu": lambda _site: ["F.silu({0})"],
    "softplus": lambda _site: ["F.softplus({0})"],
    "softmax": lambda _site: ["{0}.softmax({axis})"],
    "log_softmax": lambda _site: ["{0}.log_softmax({axis})"],
    "rms_norm": norm,
    "layer_norm": norm,
    "attention": attention,
    "resize": resize,
}
