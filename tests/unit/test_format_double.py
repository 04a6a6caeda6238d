"""Doubles as text. tests/conformance/test_doubles.py compares the layout with a real server's."""

import math
import struct
from random import Random

import pytest

from shardsim.node.protocol.replies import format_double


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        *[(0.0, b"0"), (-0.0, b"-0"), (3.0, b"3"), (0.1, b"0.1"), (-1.5, b"-1.5")],
        *[(math.inf, b"inf"), (-math.inf, b"-inf"), (math.nan, b"nan")],
        *[(1e18, b"1000000000000000000"), (1e19, b"1e+19"), (1e-6, b"0.000001"), (1e-7, b"1e-7")],
        *[(1700000000.123456, b"1700000000.123456"), (12345.1234567, b"1.23451234567e+4")],
    ],
)
def test_layout(value, shown):
    assert format_double(value) == shown


def test_every_double_reads_back_as_itself():
    random = Random(1)
    for _ in range(10_000):
        (any_bits,) = struct.unpack("d", random.randbytes(8))
        everyday = round(random.uniform(-1, 1), random.randint(1, 17)) * 10 ** random.randint(
            -9, 22
        )
        for value in (any_bits, everyday):
            assert math.isnan(value) or float(format_double(value)) == value
