"""The largest input that the reader accepts. Beyond these it refuses rather than struggles."""

from firstcause.core.errors import InputError

MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_CELL_LENGTH = 100_000
MAX_CATEGORIES = 1_000
MAX_LINE_BYTES = 16 * 2**20
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PACKING_RATIO = 500
"""Real tables shrink 3 to 30 times. Past `_SMALL_BYTES`, this ratio shows a bomb early."""

_SMALL_BYTES = 64 * 2**20


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer columns, or transpose it if each row is a variable."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells, the limit. Use a sample of rows.")


def check_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} holds over {MAX_UNPACKED_BYTES / 2**30:g} GiB of data, the limit. "
            "Use a sample of its rows."
        )


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    check_size(name, unpacked)
    if unpacked > max(_SMALL_BYTES, MAX_PACKING_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {MAX_PACKING_RATIO} times its size, the limit. "
            "If it is a real table, save it as a plain CSV file."
        )


def long_cell(where: str) -> InputError:
    return InputError(
        f"A cell in {where} is longer than the limit of {MAX_CELL_LENGTH:,} characters. "
        "Shorten it, or look for a quotation mark that is never closed."
    )
