"""Importing ml_dtypes takes a second, many times what a port needs to start, and few graphs use it."""

import importlib
from typing import Any


class LazyModule:
    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self.name), attribute)


ml_dtypes: Any = LazyModule("ml_dtypes")
