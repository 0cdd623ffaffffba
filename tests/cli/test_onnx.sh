#!/usr/bin/env bash
exec "${BUILD:-build}/assay-data/venv/bin/python" -B tests/onnx/test_models.py 2>&1
