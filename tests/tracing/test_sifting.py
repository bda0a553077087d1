import ctypes
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import needs
from support.tracing import needs_x86

from zkprof.collectors.trace import building

pytestmark = [needs_x86, needs("cc")]
HEAD, VISIT, ROOM = 1 << 63, 1 << 62, 1024 + 63 + 16
# Flags that each take away the widest version that is left. A host without it tests a narrower one again.
VERSIONS = {"widest": (), "avx2": ("-USIFTS_WITH_AVX512",), "scalar": ("-mno-avx2",)}


class Sifted(ctypes.Structure):
    _fields_ = (
        *(("head_count", ctypes.c_uint), ("picked_count", ctypes.c_uint)),
        *(("heads", ctypes.c_uint32 * ROOM), ("picked", ctypes.c_uint16 * ROOM)),
    )


@cache
def library(version):
    return ctypes.CDLL(str(building.compiled("sifting.so", ("sifting.c",), ["-shared", "-fPIC", *VERSIONS[version]])))


def sampled_page_of(group):
    return group % 2**32 * 0x9E3779B1 % 2**32 >> 28


def is_picked(word):
    return bool(word & VISIT) if word & HEAD else (word >> 12) % 16 == sampled_page_of(word >> 16)


any_words = st.integers(0, 2**64 - 1)
in_the_sample = st.integers(0, HEAD - 1).map(lambda word: word & ~0xF000 | sampled_page_of(word >> 16) << 12)


@pytest.mark.parametrize("version", VERSIONS)
@given(words=st.lists(any_words | any_words.map(lambda word: word | HEAD) | in_the_sample, min_size=17, max_size=70))
def test_each_version_finds_every_head_and_just_the_words_that_the_sample_needs(version, words):
    records, sifted = (ctypes.c_uint64 * len(words))(*words), Sifted()
    end = ctypes.byref(records, ctypes.sizeof(records))
    assert library(version).sift(records, end, ctypes.byref(sifted)) == len(words)
    assert sifted.heads[: sifted.head_count] == [word % 2**32 for word in words if word & HEAD]
    assert sifted.picked[: sifted.picked_count] == [at for at, word in enumerate(words) if is_picked(word)]
