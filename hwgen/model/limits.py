"""What options may ask of a core. Imports nothing, so that `--help` answers at once."""

from typing import Literal

EngineName = Literal["network", "memory"]

MAX_STAGES = 256
MAX_USER_WIDTH = 512


def check_stages(stages: int) -> None:
    if not 1 <= stages <= MAX_STAGES:
        raise ValueError(f"the number of stages must be 1 to {MAX_STAGES}, not {stages}")


def check_user_width(width: int) -> None:
    if not 1 <= width <= MAX_USER_WIDTH:
        raise ValueError(f"TUSER must be 1 to {MAX_USER_WIDTH} bits, not {width}")
