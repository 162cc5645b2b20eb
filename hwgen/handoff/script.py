"""Scripts for the detector's test bench: what to send, and what must come out.

A script is a line of hexadecimal for each step. `templates/detector_bench.v.j2` plays it.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.plan import Mark, Plan, Register
from treegate.hwgen.meter.twin import Judge, Twin
from treegate.hwgen.model import registers

_WORD_BITS, _WORD_BYTES = 32, 4
_DROPPED = 1 << 15  # beside the expected TUSER
_ON_MODEL_PORT = 1 << 15  # beside an address
_CERTAIN = 256  # odds are in 256ths


class Step(IntEnum):
    """A line's first byte. Then come `small` in two bytes, `word` in four, TKEEP and TDATA."""

    BEAT = 0  # `small` is the frame's TUSER, and `word` is `time_us`
    LAST_BEAT = 1
    PACE = 2  # `small` and `word` are the odds of a gap in the input and of a stall in the output
    RESET = 3  # at once, for one clock, whatever is inside
    WRITE = 4  # `word` to the register at `small`, once all frames are out
    READ = 5  # the same, but `word` is what it must hold
    REPORT = 6  # print what was found since the last report


class Script:
    """Builds a script, and runs the twin beside it. `judge` stands for the core."""

    def __init__(self, plan: Plan, judge: Judge, classes: int) -> None:
        self._plan, self._judge, self.classes = plan, judge, classes
        keep_bytes = -(-plan.bus_bytes // 8)
        self._line = np.dtype(
            [
                ("step", "u1"),
                ("small", ">u2"),
                ("word", ">u4"),
                ("keep", "u1", keep_bytes),
                ("data", "u1", plan.bus_bytes),
            ]
        )
        self._lines: list[NDArray[np.void]] = []
        self.lines = 0  # how many of them wait
        self._noise = np.random.default_rng(0)
        self._start()

    def _start(self) -> None:
        self._twin, self._drops = Twin(self._plan), np.zeros(self.classes, bool)
        self._counts = np.zeros(2 + self.classes, np.int64)

    @property
    def size(self) -> int:
        """The bytes of the lines that wait."""
        return self.lines * self._line.itemsize

    def take(self) -> str:
        """The lines since the last call."""
        octets = b"".join(lines.tobytes() for lines in self._lines)
        self._lines, self.lines = [], 0
        return octets.hex("\n", self._line.itemsize) + "\n"

    def send(self, frames: Frames, ones_past_end: bool = False) -> None:
        """Send frames as they were captured, less any of no bytes. Bytes past a frame's end are
        noise or all ones. The time on each beat but its first is noise."""
        width, sizes = self._plan.bus_bytes, np.diff(frames.bounds)
        sizes, times = sizes[sizes > 0], frames.time[sizes > 0]
        frames = Frames(frames.data, np.unique(frames.bounds), sizes, times)
        readings = self._twin.read(frames)
        user = readings.user(self._judge, self._plan.unjudged_class)
        judged = (user >> Mark.UNJUDGED & 1) == 0
        classes = user % (1 << min(Mark))
        verdicts = np.bincount(classes[judged], minlength=self.classes)
        self._counts += [len(user), (user >> Mark.UNTRACKED & 1).sum(), *verdicts]
        user[judged] |= _DROPPED * self._drops[classes[judged]]

        beats = -(-sizes // width)
        firsts = np.cumsum(beats) - beats
        lines = np.zeros(beats.sum(), self._line)
        lines["step"][firsts + beats - 1] = Step.LAST_BEAT
        lines["small"] = np.repeat(user, beats)
        lines["word"] = self._noise.integers(1 << _WORD_BITS, size=len(lines))
        lines["word"][firsts] = frames.time % (1 << _WORD_BITS)
        left = np.repeat(sizes + firsts * width, beats) - np.arange(len(lines)) * width
        kept = np.arange(width) < left[:, None]
        octets = self._noise.integers(256, size=kept.shape, dtype=np.uint8)
        if ones_past_end:
            octets[:] = 0xFF
        octets[kept] = frames.data[frames.bounds[0] : frames.bounds[-1]]
        lines["keep"] = np.packbits(kept, axis=1, bitorder="little")[:, ::-1]
        lines["data"] = octets[:, ::-1]
        self._add(lines)

    def pace(self, gaps: float = 0, stalls: float = 0) -> None:
        """Once all frames are out, pause the input and the output at these odds. With no stalls,
        the input must never be refused."""
        self._step(Step.PACE, int(gaps * _CERTAIN), int(stalls * _CERTAIN))

    def reset(self) -> None:
        self._step(Step.RESET)
        self._start()

    def set_key(self, key: int) -> None:
        self._twin.key = key
        self._step(Step.WRITE, Register.KEY_LOW, key % (1 << _WORD_BITS))
        self._step(Step.WRITE, Register.KEY_HIGH, key >> _WORD_BITS)

    def set_drops(self, drops: NDArray[np.bool_]) -> None:
        """Drop the classes that are set, and read the setting back."""
        self._drops = drops
        octets = np.packbits(drops, bitorder="little").tobytes()
        for start in range(0, len(octets), _WORD_BYTES):
            word = int.from_bytes(octets[start : start + _WORD_BYTES], "little")
            self._step(Step.WRITE, Register.DROP + start, word)
            self._step(Step.READ, Register.DROP + start, word)

    def load(self, image: bytes, judge: Judge) -> None:
        """Swap a reloadable core's model through `s_model_`. `judge` stands for it from here on."""
        port = {register: _ON_MODEL_PORT | register for register in registers.Register}
        self._step(Step.WRITE, port[registers.Register.BEGIN])
        for word in np.frombuffer(image, "<u4").tolist():
            self._step(Step.WRITE, port[registers.Register.DATA], word)
        self._step(Step.WRITE, port[registers.Register.COMMIT])
        self._step(Step.READ, port[registers.Register.STATUS], registers.Status.SWAPPED)
        self._step(Step.READ, port[registers.Register.MODEL], registers.checksum(image))
        self._judge = judge

    def report(self) -> None:
        """Check every counter, and end a test."""
        for number, count in enumerate(self._counts.tolist()):
            self._step(Step.READ, Register.FRAMES + _WORD_BYTES * number, count % (1 << _WORD_BITS))
        self._step(Step.REPORT)

    def _step(self, step: Step, small: int = 0, word: int = 0) -> None:
        line = np.zeros(1, self._line)
        line["step"], line["small"], line["word"] = step, small, word
        self._add(line)

    def _add(self, lines: NDArray[np.void]) -> None:
        self._lines.append(lines)
        self.lines += len(lines)
