"""The phases of a stage on the host at any size: its kernels' work, weighed by samples, and their waits for memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from zkprof.machine.topology import Topology
from zkprof.model.growth.accesses import traffic_of
from zkprof.model.growth.law import UNCOUNTED, Law
from zkprof.model.growth.load import Load
from zkprof.provers.growth import Phase
from zkprof.results import collected

# What the reference core waits for a random access that misses its L2, and further if it misses the LLC.
_LLC_S, _DRAM_S = 12e-9, 80e-9
_STREAMED_BYTE_S = 0.03e-9  # Prefetches hide about two thirds of a core's 10 GB/s.

_PAGE_FAULT_S = 1.7e-6  # as calibrated in a KVM guest


class Caches(NamedTuple):
    l2_bytes: int = 2**20
    llc_bytes: int = 2**25

    @classmethod
    def of(cls, topology: Topology) -> "Caches":
        sizes = {each.level: each.size for each in reversed(topology.caches)}
        return cls(sizes["l2"], sizes.get("l3", sizes["l2"])) if "l2" in sizes else cls()


class Sample(NamedTuple):
    constraints: int
    shares: Mapping[str, float]  # of the CPU time, by kernel


@dataclass(frozen=True)
class HostTime:
    law: Law
    threads: int
    caches: Caches = field(default_factory=Caches)
    sample: Sample | None = None

    def seconds(self, load: Load) -> float:
        from_llc = traffic_of(load.accesses, self.caches.l2_bytes, 1)
        from_dram = traffic_of(load.accesses, self.caches.llc_bytes, self.threads)
        waiting = _LLC_S * from_llc.misses + _DRAM_S * from_dram.misses + _STREAMED_BYTE_S * from_dram.dram_bytes
        return load.seconds + waiting + _PAGE_FAULT_S * load.refaults

    def _counted(self, constraints: int) -> dict[str, float]:
        loads = self.law.loads(constraints, self.threads)
        return {name: sum(own) for name, own in collected((each.kernel, self.seconds(each)) for each in loads).items()}

    @cached_property
    def _sampled(self) -> dict[str, float]:
        """Each kernel's seconds on the reference core at the sample's size, where the samples name them."""
        if not self.sample:
            return {}
        counted, shares = self._counted(self.sample.constraints), self.sample.shares
        known = sum(shares.get(name, 0) for name in counted)
        own = {name: share for name, share in shares.items() if name not in UNCOUNTED}
        return {name: share / known * sum(counted.values()) for name, share in own.items()} if known else {}

    def phases(self, constraints: int) -> tuple[Phase, ...]:
        """Those that grow, in one order at every size."""
        law, threads = self.law, self.threads
        sampled_at = self.sample.constraints if self.sample else constraints
        counted = self._counted(sampled_at)
        weights = {name: (self._sampled or counted).get(name, 0) / (seconds or 1) for name, seconds in counted.items()}
        return (
            *(
                Phase(each.kernel, self.seconds(each) * weights[each.kernel], each.lanes(threads))
                for each in law.loads(constraints, threads)
            ),
            *(
                Phase(name, seconds * law.factor(name, sampled_at, constraints, threads), threads)
                for name, seconds in self._sampled.items()
                if name not in counted
            ),
        )

    def wall_factor(self, kernel: str, before: int, after: int, cores: int) -> float:
        """Return what a kernel's wall time on the host is multiplied by."""
        law = self.law
        own = [[each for each in self.phases(size) if each.kernel == kernel] for size in (before, after)]
        first, last = (sum(each.wall_s(cores) for each in phases) for phases in own)
        is_counted = first and last and kernel not in UNCOUNTED
        return last / first if is_counted else law.factor(kernel, before, after, self.threads, cores)
