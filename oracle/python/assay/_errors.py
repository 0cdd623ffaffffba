"""The package's exceptions, and the places in users' code that they name."""

import linecache
from typing import NamedTuple


class Source(NamedTuple):
    """A line of the user's own code."""

    file: str
    line: int

    def __str__(self) -> str:
        code = linecache.getline(self.file, self.line).strip()
        return f"{self.file}:{self.line}" + (f": {code}" if code else "")


class Inconclusive(AssertionError):
    """Nothing was wrong, but a wrong answer might not have shown."""

    __module__ = "assay"


class TraceError(NotImplementedError):
    """The reference does something that a graph cannot say."""

    __module__ = "assay"
