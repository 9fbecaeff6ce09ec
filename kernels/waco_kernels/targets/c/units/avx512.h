/* AVX-512 F, VL, BW and DQ. */
#if defined(__clang__)
#include <immintrin.h>
#else /* gcc reads all of immintrin.h, which takes longer than the kernel. These are the parts in use. */
#define _IMMINTRIN_H_INCLUDED
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <avx512fintrin.h>
#endif

#define HAS_GATHER
#define HAS_PERMUTE
#define HAS_EXPAND
INLINE __m128i load_16(const void *from) { return _mm_loadu_si128(from); }

/* Stored arrays end in spare zeros, so `expand` may read a whole vector. From memory it is slow on Zen. */
#if REAL_BYTES == 4
INLINE indices widen_8(const uint8_t *from) { return (indices)_mm512_cvtepu8_epi32(load_16(from)); }
INLINE indices widen_16(const uint16_t *from) { return (indices)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from)); }
INLINE indices widen_32(const uint32_t *from) { return (indices)_mm512_loadu_si512(from); }
INLINE vector gather(const real *from, indices offsets) { return _mm512_i32gather_ps((__m512i)offsets, from, 4); }
INLINE vector permute(vector value, indices places) { return _mm512_permutexvar_ps((__m512i)places, value); }
INLINE vector permute_pair(vector low, vector high, indices places) { return _mm512_permutex2var_ps(low, (__m512i)places, high); }
INLINE vector expand(const real *from, uint32_t mask) { return _mm512_maskz_expand_ps(mask, load(from)); }
#else
INLINE indices widen_8(const uint8_t *from) { return (indices)_mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)from)); }
INLINE indices widen_16(const uint16_t *from) { return (indices)_mm512_cvtepu16_epi64(load_16(from)); }
INLINE indices widen_32(const uint32_t *from) { return (indices)_mm512_cvtepu32_epi64(_mm256_loadu_si256((const void *)from)); }
INLINE vector gather(const real *from, indices offsets) { return _mm512_i64gather_pd((__m512i)offsets, from, 8); }
INLINE vector permute(vector value, indices places) { return _mm512_permutexvar_pd((__m512i)places, value); }
INLINE vector permute_pair(vector low, vector high, indices places) { return _mm512_permutex2var_pd(low, (__m512i)places, high); }
INLINE vector expand(const real *from, uint32_t mask) { return _mm512_maskz_expand_pd(mask, load(from)); }
#endif

/* Sixteen bytes, in both halves of 32. */
#if REAL_BYTES == 4
INLINE real8 group(const real *from) { return _mm256_broadcast_ps((const void *)from); }
#else
INLINE real4 group(const real *from) { return _mm256_broadcast_pd((const void *)from); }
#endif

/* In place of the portable one. With its arguments in this order, the instruction passes a NaN on. */
#if REAL_BYTES == 4
#define relu16(x) _mm512_max_ps(splat16(0), x)
#else
#define relu8(x) _mm512_max_pd(splat8(0), x)
#endif

/* These give `b` if either is a NaN. A comparison's true lanes are NaNs too, which passes on one in `a`. */
#if REAL_BYTES == 4
#define max16(a, b) or_nan(_mm512_max_ps(a, b), a)
#define min16(a, b) or_nan(_mm512_min_ps(a, b), a)
#else
#define max8(a, b) or_nan(_mm512_max_pd(a, b), a)
#define min8(a, b) or_nan(_mm512_min_pd(a, b), a)
#endif
INLINE vector or_nan(vector result, vector a) { return (vector)((indices)result | (a != a)); }

/* NumPy aligns large arrays to 16 bytes only, so that case streams too. */
INLINE void stream(real *to, vector value) {
    if (LIKELY((uintptr_t)to % 64 == 0)) {
        _mm512_stream_ps((float *)to, (__m512)value);
    } else if ((uintptr_t)to % 16 == 0) {
        _mm_stream_ps((float *)to, _mm512_extractf32x4_ps((__m512)value, 0));
        _mm_stream_ps((float *)to + 4, _mm512_extractf32x4_ps((__m512)value, 1));
        _mm_stream_ps((float *)to + 8, _mm512_extractf32x4_ps((__m512)value, 2));
        _mm_stream_ps((float *)to + 12, _mm512_extractf32x4_ps((__m512)value, 3));
    } else {
        store(to, value);
    }
}
INLINE void fence(void) { _mm_sfence(); }
