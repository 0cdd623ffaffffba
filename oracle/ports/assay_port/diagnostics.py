"""What a subject's native code prints, which is all that some of them tell of a compile."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

STANDARD_OUTPUT, STANDARD_ERROR = 1, 2


@contextmanager
def captured(descriptor: int) -> Iterator[io.StringIO]:
    """Takes all that is written to the descriptor. The text is there once the block has ended."""
    text = io.StringIO()
    with open(os.memfd_create("log"), "w+", errors="replace") as log:
        original = os.dup(descriptor)
        os.dup2(log.fileno(), descriptor)
        try:
            yield text
        finally:
            os.dup2(original, descriptor)
            os.close(original)
            log.seek(0)
            text.write(log.read())
