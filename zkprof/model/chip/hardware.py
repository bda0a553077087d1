"""A CPU's threads and caches, as so many busy threads find them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zkprof.cpus import CpuProfile
from zkprof.model.chip.schedule import Floats
from zkprof.model.core.prediction import clock_ghz


class Occupancy(NamedTuple):
    """Each is by type of core, then by the count of busy threads that was asked for."""

    alone: Floats  # threads that have a core to themselves
    paired: Floats  # threads that share one
    hertz: Floats


class CacheShare(NamedTuple):
    bytes: float
    workers: int  # of one proof, that share them


@dataclass(frozen=True)
class Hardware:
    """Linux fills the fastest cores first, then the slower ones, and then their second threads."""

    profile: CpuProfile

    @cached_property
    def threads(self) -> int:
        return self.profile.thread_count

    def ladder(self, most: int) -> list[int]:
        """Powers of two, and each count after which the next thread is of a slower kind."""
        top = min(most, self.threads)
        steps = {self.profile.cores[0].count, self.profile.core_count, top}
        return sorted(count for count in steps | {2**power for power in range(top.bit_length())} if count <= top)

    @cached_property
    def _columns(self) -> tuple[Floats, ...]:
        kinds, total = self.profile.cores, self.profile.core_count
        counts, siblings = (
            np.array([[each.count] for each in kinds], float),
            np.array([[each.count * (each.threads_per_core - 1)] for each in kinds], float),
        )
        hertz = [[[clock_ghz(self.profile, each, busy) * 1e9] for each in kinds] for busy in (1, total)]
        firsts = (np.cumsum(counts, axis=0) - counts, total + np.cumsum(siblings, axis=0) - siblings)
        return counts, siblings, *firsts, *np.array(hertz)

    def occupancy(self, busy: Floats) -> Occupancy:
        """Threads beyond a core's second add nothing."""
        counts, siblings, first_core, first_sibling, idle_hertz, loaded_hertz = self._columns
        cores = np.minimum(np.maximum(busy - first_core, 0), counts)
        pairs = np.minimum(np.maximum(busy - first_sibling, 0), np.minimum(siblings, counts))
        load = np.minimum((busy - 1) / max(self.profile.core_count - 1, 1), 1)
        return Occupancy(cores - pairs, 2 * pairs, idle_hertz + (loaded_hertz - idle_hertz) * load)

    def thread_seconds(
        self, busy: Floats, cycles: Floats, smt_cycles: Floats, more_s: Floats | float, least_s: Floats | float
    ) -> Floats:
        """That the work takes one of so many busy threads. It goes to whichever is free, so their rates add up."""
        alone, paired, hertz = self.occupancy(busy)
        apart, sharing = (np.maximum(each / hertz + more_s, least_s) for each in (cycles, cycles + smt_cycles))
        found: Floats = busy / (alone / (apart + 1e-30) + paired / (sharing + 1e-30)).sum(axis=0)
        return found

    def cache_share(self, threads: int, in_flight: int) -> CacheShare:
        """Of one LLC, with the L2s whose lines it does not hold. Threads spread evenly over the LLCs."""
        llc, left, in_l2 = self.profile.llc, threads * in_flight, 0.0
        assert llc
        for each in self.profile.cores:
            in_l2 += min(left, each.count) * (each.l2.size / each.l2.shared_by if each.l2 and not llc.inclusive else 0)
            left -= min(left, each.count)
        used = min(llc.instances, threads * in_flight)
        sharers = threads * in_flight / used
        own = min(threads, sharers)
        return CacheShare((llc.size + in_l2 / used) * own / sharers, round(own))
