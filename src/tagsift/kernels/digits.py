"""Numbers as text with one decimal, for tables of billions of cells."""

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Singles
from tagsift.kernels.compiler import kernel

Bytes = NDArray[np.uint8]

LONGEST_CELL = len(",9999999.9e31")
_ZERO, _POINT, _COMMA, _EXPONENT, _LINE_END = b"0.,e\n"
_LARGEST = float(np.finfo(np.float32).max)


@kernel
def _put(number: int, text: Bytes, at: int) -> int:
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        text[place], number = _ZERO + number % 10, number // 10
    return end


@kernel
def csv_lines(values: Singles, leads: Bytes, text: Bytes) -> int:
    """Fill `text` with a line for each row of signals × rows, and return its length.

    Each starts with its line of `leads`. No value is negative, and NaN is an empty cell.
    """
    at = lead = 0
    for row in range(values.shape[1]):
        while leads[lead] != _LINE_END:
            text[at], at, lead = leads[lead], at + 1, lead + 1
        for signal in range(len(values)):
            text[at], at, value = _COMMA, at + 1, float(np.float64(values[signal, row]))
            if value >= 0:
                value, exponent = min(value, _LARGEST), 0
                while value >= 9_999_999:
                    value, exponent = value / 10, exponent + 1
                tenths = int(np.rint(10 * value))
                if tenths < 100:
                    text[at], at = _ZERO + tenths // 10, at + 1
                else:
                    at = _put(tenths // 10, text, at)
                text[at], text[at + 1], at = _POINT, _ZERO + tenths % 10, at + 2
                if exponent:
                    text[at] = _EXPONENT
                    at = _put(exponent, text, at + 1)
        text[at], at, lead = _LINE_END, at + 1, lead + 1
    return at
