/* AVX2 with FMA and BMI2. */
#if defined(__clang__)
#include <immintrin.h>
#else /* gcc reads all of immintrin.h, which takes longer than the kernel. These are the parts in use. */
#define _IMMINTRIN_H_INCLUDED
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#endif

#define HAS_GATHER
#define HAS_PERMUTE
#define HAS_EXPAND
INLINE __m128i load_4(const void *from) { int bytes; __builtin_memcpy(&bytes, from, 4); return _mm_cvtsi32_si128(bytes); }
INLINE __m128i load_8(const void *from) { return _mm_loadl_epi64(from); }

#if REAL_BYTES == 4
INLINE indices widen_8(const uint8_t *from) { return (indices)_mm256_cvtepu8_epi32(load_8(from)); }
INLINE indices widen_16(const uint16_t *from) { return (indices)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from)); }
INLINE indices widen_32(const uint32_t *from) { return (indices)_mm256_loadu_si256((const void *)from); }
INLINE vector gather(const real *from, indices offsets) { return _mm256_i32gather_ps(from, (__m256i)offsets, 4); }
INLINE vector permute(vector value, indices places) { return _mm256_permutevar8x32_ps(value, (__m256i)places); }
INLINE vector permute_pair(vector low, vector high, indices places) {
    return _mm256_blendv_ps(permute(low, places), permute(high, places), (vector)_mm256_slli_epi32((__m256i)places, 28));
}
#else
INLINE indices widen_8(const uint8_t *from) { return (indices)_mm256_cvtepu8_epi64(load_4(from)); }
INLINE indices widen_16(const uint16_t *from) { return (indices)_mm256_cvtepu16_epi64(load_8(from)); }
INLINE indices widen_32(const uint32_t *from) { return (indices)_mm256_cvtepu32_epi64(_mm_loadu_si128((const void *)from)); }
INLINE vector gather(const real *from, indices offsets) { return _mm256_i64gather_pd(from, (__m256i)offsets, 8); }
INLINE vector permute(vector value, indices places) {
    indices halves = (indices)_mm256_shuffle_epi32((__m256i)(places + places), 0xA0) + (1LL << 32);
    return (vector)_mm256_permutevar8x32_ps((__m256)value, (__m256i)halves);
}
INLINE vector permute_pair(vector low, vector high, indices places) {
    return _mm256_blendv_pd(permute(low, places), permute(high, places), (vector)_mm256_slli_epi64((__m256i)places, 61));
}
#endif

/* Stored arrays end in spare zeros, so reading a whole vector is safe. */
INLINE vector expand(const real *from, uint32_t mask) {
    uint64_t bytes = REAL_BYTES == 4 ? __builtin_ia32_pdep_di(mask, 0x0101010101010101) * 0xFF
                                     : __builtin_ia32_pdep_di(mask, 0x0001000100010001) * 0xFFFF;
    __m256i places = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(__builtin_ia32_pdep_di(0x0706050403020100, bytes) | ~bytes));
    __m256 moved = _mm256_permutevar8x32_ps((__m256)load(from), places);
    return (vector)_mm256_blendv_ps(moved, _mm256_setzero_ps(), (__m256)places);
}

/* Sixteen bytes, in both halves of 32. */
#if REAL_BYTES == 4
INLINE real8 group(const real *from) { return _mm256_broadcast_ps((const void *)from); }
#else
INLINE real4 group(const real *from) { return _mm256_broadcast_pd((const void *)from); }
#endif

/* In place of the portable one. With its arguments in this order, the instruction passes a NaN on. */
#if REAL_BYTES == 4
#define relu8(x) _mm256_max_ps(splat8(0), x)
#else
#define relu4(x) _mm256_max_pd(splat4(0), x)
#endif

/* These give `b` if either is a NaN. A comparison's true lanes are NaNs too, which passes on one in `a`. */
#if REAL_BYTES == 4
#define max8(a, b) or_nan(_mm256_max_ps(a, b), a)
#define min8(a, b) or_nan(_mm256_min_ps(a, b), a)
#else
#define max4(a, b) or_nan(_mm256_max_pd(a, b), a)
#define min4(a, b) or_nan(_mm256_min_pd(a, b), a)
#endif
INLINE vector or_nan(vector result, vector a) { return (vector)((indices)result | (a != a)); }

/* NumPy aligns large arrays to 16 bytes only, so that case streams too. */
INLINE void stream(real *to, vector value) {
    if (LIKELY((uintptr_t)to % 32 == 0)) {
        _mm256_stream_ps((float *)to, (__m256)value);
    } else if ((uintptr_t)to % 16 == 0) {
        _mm_stream_ps((float *)to, _mm256_castps256_ps128((__m256)value));
        _mm_stream_ps((float *)to + 4, _mm256_extractf128_ps((__m256)value, 1));
    } else {
        store(to, value);
    }
}
INLINE void fence(void) { _mm_sfence(); }
