"""Chooses the code for each launch of a variant: quick code at first, and the best once it is hot.

A compile is begun only when the kernel has run for a share of the time that the last one took. So
a kernel that is launched once or briefly pays for one cheap compile, whatever its size.
"""

from __future__ import annotations

import math
import os

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Tuning, Variant
from spv2llvm.cpu.launch.compiled import Compiled, Compiler
from spv2llvm.cpu.runtime import machine
from spv2llvm.errors import LaunchError, UnsupportedError

HOT_SHARE = 0.1  # of the quick compile's time, which launches must take before the kernel is hot
TRIAL_SHARE = 0.2  # of the hot compile's time, for each width so far, before another is tried
LONG_LAUNCH = 3  # times the quick compile's time: with so much left, a launch changes its code
TIMINGS = 3  # of each of two rivals
MARGIN = 0.97  # a challenger must take less than this share of the leader's time
HOPELESS = 2  # a challenger that takes this many times as long is timed no more
SETTINGS = ("", "quick", "hot", *map(str, abi.WIDTHS))


def setting() -> str:
    chosen = os.environ.get("SPV2LLVM_TIER", "")
    if chosen not in SETTINGS:
        raise LaunchError(f"SPV2LLVM_TIER is {chosen!r}; it takes {', '.join(SETTINGS[1:])}")
    return chosen


class Contest:
    """Hot code, which is timed against code of other widths on the kernel's own launches."""

    def __init__(self, compiler: Compiler, leader: Compiled, tried: set[int]) -> None:
        self._compiler, self.leader, self._tried = compiler, leader, tried
        self._times: dict[Compiled, list[float]] = {}  # of the two rivals, during a trial
        self._wait()

    def _untried(self) -> list[int]:
        return [width for width in self.leader.plan.other_widths if width not in self._tried]

    def _wait(self) -> None:
        share = TRIAL_SHARE * len(self._tried) if self._untried() else math.inf
        self._until_trial = share * self.leader.seconds

    def _challenge(self) -> None:
        leader, width = self.leader, self._untried()[0]
        self._tried.add(width)
        self._wait()
        try:
            challenger = self._compiler.hot(leader.variant, Tuning(leader.plan.assumed, width))
        except UnsupportedError:  # such as more private memory than the limit, at this width
            return
        self._times = {leader: [], challenger: []}

    def code(self) -> Compiled:
        if self._until_trial <= 0 and not self._times:
            with machine.LOCK:
                if self._until_trial <= 0:
                    self._challenge()
        times = self._times
        return min(times, key=lambda each: len(times[each])) if times else self.leader

    def record(self, code: Compiled, seconds: float, invocations: int) -> None:
        self._until_trial -= seconds
        times = self._times
        if code in times:
            times[code].append(seconds / invocations)
            leader, challenger = times
            fewest = min(map(len, times.values()))
            share = min(times[challenger]) / min(times[leader]) if fewest else 1
            if fewest >= TIMINGS or share > HOPELESS:
                self.leader = challenger if share < MARGIN else leader
                self._times = {}
                self._wait()
                self._compiler.keep_best(self.leader, self._tried)


class Tiers:
    """`given` is as `Compiled` describes it."""

    def __init__(self, compiler: Compiler, variant: Variant, chosen: str) -> None:
        self._compiler, self._variant, self._setting = compiler, variant, chosen
        self._quick: Compiled | None = None
        kept = None if chosen else compiler.kept_best(variant)
        self._contest = Contest(compiler, *kept) if kept else None
        self._first: int | None = None
        self._changed = 0  # the bits in which a launch has differed from the first
        self._launches, self._seconds = 0, 0.0  # of quick code, since the last compile
        self.may_heat = chosen != "quick"

    def code(self, given: int, size: int) -> Compiled:
        """For a launch that gives `size` bytes."""
        if self._first is None:
            self._first = given
        self._changed |= given ^ self._first
        contest = self._contest
        if contest and (given & contest.leader.mask) == contest.leader.values:
            return contest.leader if self._setting else contest.code()
        with machine.LOCK:
            quick = self._quick
            is_hot = quick and self._launches > 1 and self._seconds > HOT_SHARE * quick.seconds
            if self.may_heat and (is_hot or self._setting) and (hot := self.heat(given, size)):
                return hot
            self._quick = quick or self._compiler.quick(self._variant)
            return self._quick

    def heat(self, given: int, size: int) -> Compiled | None:
        """Compiles for the words that have been the same in all launches. None if it cannot."""
        words = [(at, (given >> (8 * at)) & 0xFFFFFFFF) for at in range(0, size, 4)]
        steady = [pair for pair in words if not (self._changed >> (8 * pair[0])) & 0xFFFFFFFF]
        known = tuple((abi.FIRST_GIVEN + at, value) for at, value in steady)
        width = int(self._setting) if self._setting.isdigit() else 0
        try:
            hot = self._compiler.hot(self._variant, Tuning(known, width))
        except UnsupportedError:
            if self._setting:
                raise
            self.may_heat = False
            return None
        self._contest = Contest(self._compiler, hot, {hot.plan.width})
        self._launches, self._seconds = 0, 0.0
        if not self._setting:
            self._compiler.keep_best(hot, {hot.plan.width})
        return hot

    def record(self, code: Compiled, seconds: float, invocations: int) -> None:
        if code is self._quick:
            self._launches, self._seconds = self._launches + 1, self._seconds + seconds
        elif self._contest:
            self._contest.record(code, seconds, invocations)
