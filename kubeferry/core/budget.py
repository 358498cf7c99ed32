"""Limits on how much input is read, so that a small file cannot unpack into a huge one."""

from kubeferry.core.errors import BadInput

MAX_UNPACKED_BYTES = 32 * 2**20
#: Keys, scalars, lists and mappings. Each costs far more time and memory than a byte of text.
MAX_VALUES = 2_000_000
MAX_OBJECTS = 10_000


class OverBudget(BadInput):
    """The message names the limit. The caller adds the file that exceeded it."""


class Budget:
    """The remaining allowance for one set of files. A YAML alias counts at its expanded size."""

    def __init__(self) -> None:
        self.size = MAX_UNPACKED_BYTES
        self.values = MAX_VALUES
        self.objects = MAX_OBJECTS

    def spend(self, size: int = 0, values: int = 0) -> None:
        self.size -= size
        self.values -= values
        if self.size < 0:
            raise OverBudget(f"the input unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
        if self.values < 0:
            raise OverBudget(f"the input unpacks to more than {MAX_VALUES:,} keys and values")
