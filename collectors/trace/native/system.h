// What the simulator needs from Linux. It runs inside the engines, which have no C library.
#pragma once
#include <asm/unistd.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOSTLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define EVENLY(condition) __builtin_expect_with_probability(!!(condition), 1, 0.5)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

// Of eight bytes. Linux reads the mask before it refuses the request.
static inline bool can_read(uint64_t address) {
    enum { NO_SUCH_REQUEST = -1, BAD_ADDRESS = -14 };
    return address && system_call(__NR_rt_sigprocmask, NO_SUCH_REQUEST, address, 0, 8, 0, 0) != BAD_ADDRESS;
}

// Fibonacci hashing: the top `bits` of the product. Two shifts, since one by 64 is undefined and `bits` may be 0.
ALWAYS_INLINE uint64_t hash_to(uint64_t key, unsigned bits) {
    return key * 0x9e3779b97f4a7c15u >> 1 >> (63 - bits);
}

// For choices that must not follow a pattern in the key.
ALWAYS_INLINE uint64_t scrambled(uint64_t key) {
    key = (key ^ key >> 31) * 0x9e3779b97f4a7c15u;
    key = (key ^ key >> 29) * 0xd6e8feb86659fd93u;
    return key ^ key >> 32;
}
