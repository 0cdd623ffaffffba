"""Checks a kernel against a reference, with no tolerance to choose.

assay.assert_correct(my_flash_attention, torch_reference, q, k, v)
"""

from assay._errors import Inconclusive, TraceError
from assay._report import Report
from assay._verdicts import assert_correct, judge, probe, vjp

__all__ = ["Inconclusive", "Report", "TraceError", "assert_correct", "judge", "probe", "vjp"]
