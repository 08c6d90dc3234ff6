"""The words that the checker's runtime keeps during a launch, and that Python reads afterwards.

Work-groups run one after another, on one thread. The *time* goes up by one at the start of each,
and at each barrier and release. Each kind of memory is ordered on its own, as its *space*.
"""

from __future__ import annotations

LOCAL, GLOBAL, IMAGES = SPACES = range(3)
SPACE_SHIFT = 60  # an address has its space, plus one, in the bits from here on

# What an access does. One that is part of an asynchronous copy also has the bit COPY.
ACCESSES = READ, WRITE, ATOMIC_READ, ATOMIC_WRITE, UPDATE = (
    "read", "write", "atomic_read", "atomic_write", "update",
)  # fmt: skip
# A record of an access is one word: its time, its local index, the bit COPY, and its site.
TIME_SHIFT, WHO_SHIFT, COPY = 32, 16, 1 << 15
MOST_SITES = COPY

# A clock has the latest release that is known from each bucket of work-groups, and then the latest
# from the present one.
BUCKETS = 16
CLOCK = BUCKETS + 1
PAGE, PAGES = 4096, 1 << 14  # the bytes that share an allocation; and the chains of those
MOST_FINDINGS = 1 << 12
OUT_OF_MEMORY, OUT_OF_TIME = 1, 2


class Layout:
    """A record of 64-bit words. Each field has a number of them."""

    def __init__(self, names: str, **longer: int) -> None:
        self.places, self.words = dict[str, int](), 0
        for name, words in (dict.fromkeys(names.split(), 1) | longer).items():
            self.places[name], self.words = self.words, self.words + words


# Python fills in `group_size`, `subgroup_size`, `piece` and the four tables.
STATE = Layout(
    "failure now start group waited agreed_group agreed has_released group_size subgroup_size "
    "piece groups invocations pages findings found free end chunks",
    barrier=len(SPACES),  # the time of the last barrier that ordered the space
    fenced_barrier=len(SPACES),  # that of the last one after some invocation's fence
    last_fence=len(SPACES),
    shared=len(SPACES) * CLOCK,  # what the whole work-group has acquired
    pending=len(SPACES) * CLOCK,  # what it will have at its next barrier
)
# `released` is null, or has the time of each invocation's last release, for each space.
GROUP = Layout("start released", published=len(SPACES))
# One for each invocation of the present work-group, and each space.
INVOCATION = Layout(
    "group met fenced seen",  # the times of its last subgroup barrier, fence, and fence that counts
    acquired=CLOCK,
    read=CLOCK,  # what its next acquire fence will acquire
    offered=CLOCK,  # what its atomic writes publish
)
# One for each 4 bytes. If `write` is SPLIT, `first_read` is the address of a cell for each byte.
CELL = Layout("write first_read second_read atomics")
SPLIT = -1
ATOMICS = Layout("first_write second_write first_read second_read clocks")
CHAIN = Layout("page next", cells=(PAGE // 4) * CELL.words)
# `other` is the record of the earlier access of a race.
FINDING = Layout("key number site group who index region other")
