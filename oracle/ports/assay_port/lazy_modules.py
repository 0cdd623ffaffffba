"""Importing ml_dtypes takes a second, which is most of a port's start, and few graphs use it."""

import importlib.util
from typing import Any


class LazyModule:
    def __init__(self, name: str) -> None:
        # An error during a run would count as the subject's.
        if importlib.util.find_spec(name) is None:
            raise ModuleNotFoundError(f"No module named '{name}'")
        self.name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self.name), attribute)


ml_dtypes: Any = LazyModule("ml_dtypes")
