"""External data in the layout of Hugging Face's cache, where a snapshot is links to blobs."""

import os
from pathlib import Path

import onnx

from cli import run_tests
from onnx_models import agrees, draw, import_fails, save

W, X = draw(100, 50), draw(2, 100)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def cache(folder, data="repo/blobs/data", location="w.bin"):
    """Gives the path of a model in `folder`, whose weights are a link to the file `data`."""
    model = save("(float[2, 100] x) => (float[2, 50] y) { y = MatMul(x, w) }", w=W)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    for path, contents in (("repo/blobs/model", model.SerializeToString()), (data, W.tobytes())):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(contents)
    link(Path(folder, "model.onnx"), "repo/blobs/model")
    link(Path(folder, "w.bin"), data)
    return f"{folder}/model.onnx"


def test_a_snapshot_reads_its_blobs():
    for folder in ("repo/snapshots/abc", "repo/snapshots/abc/onnx"):
        agrees([X @ W], cache(folder), x=X)


def test_a_link_to_anywhere_else_is_refused():
    for data in ("repo/data", "other/blobs/data", "repo/blobs/deeper/data", "repo/blobs2/data"):
        import_fails(2, "outside the model's folder", cache("repo/snapshots/abc", data))
    import_fails(2, "outside the model's folder", cache("repo/copies/abc"))


def test_a_blob_that_links_onward_is_refused():
    path = cache("repo/snapshots/abc")
    Path("repo/blobs/data").rename("elsewhere")
    link(Path("repo/blobs/data"), "elsewhere")
    import_fails(2, "outside the model's folder", path)


def test_a_path_that_leaves_the_snapshot_is_refused():
    cache("repo/snapshots/other")
    for location in ("../../blobs/data", "../other/w.bin"):
        import_fails(
            2, "outside the model's folder", cache("repo/snapshots/abc", location=location)
        )


run_tests(globals())
