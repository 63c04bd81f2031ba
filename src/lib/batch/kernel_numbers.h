/* The little that kernel.h does differently on the GPU and on the CPU, where there is no libm. */
#ifndef GR_KERNEL_NUMBERS_H
#define GR_KERNEL_NUMBERS_H

#include <stdint.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#ifdef __CUDA__
#define GR_INLINE static inline __attribute__((device, always_inline))
#define GR_AT(type, address) (*(__attribute__((address_space(1))) type *)(address)) /* global */
#define GR_UNROLL _Pragma("unroll")
#define GR_KEEP_ROLLED _Pragma("nounroll")
#else
#define GR_INLINE static inline __attribute__((always_inline))
#define GR_AT(type, address) (*(type *)(uintptr_t)(address))
#define GR_UNROLL
#define GR_KEEP_ROLLED
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

GR_INLINE float gr_abs(float value)
{
    return __builtin_fabsf(value);
}

GR_INLINE uint32_t gr_bits_of(float value)
{
    uint32_t bits;

    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

GR_INLINE float gr_float_of(uint32_t bits)
{
    float value;

    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

/* Drops the low bits, rounding to nearest even. */
GR_INLINE uint32_t gr_round_off(uint32_t bits, unsigned dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

GR_INLINE uint16_t gr_to_bfloat16(float value)
{
    return (uint16_t)gr_round_off(gr_bits_of(value), 16);
}

#ifdef __CUDA__

GR_INLINE float gr_max(float a, float b)
{
    return __builtin_fmaxf(a, b);
}

GR_INLINE float gr_clamp(float value, float low, float high)
{
    return __builtin_fminf(__builtin_fmaxf(value, low), high);
}

GR_INLINE float gr_saturate(float value)
{
    return __nvvm_saturate_f(value);
}

/* Both are for normal numbers, in and out, and are right to about 22 bits. */
GR_INLINE float gr_log2(float value)
{
    return __nvvm_lg2_approx_ftz_f(value);
}

GR_INLINE float gr_exp2(float value)
{
    return __nvvm_ex2_approx_ftz_f(value);
}

GR_INLINE uint16_t gr_to_float16(float value)
{
    uint16_t half;

    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

/* In this form, the driver makes one instruction of it where the GPU has one. */
GR_INLINE uint32_t gr_to_float16_pair(float low, float high)
{
    uint32_t pair;

    asm("{ .reg .b16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, "
        "high}; }"
        : "=r"(pair)
        : "f"(low), "f"(high));
    return pair;
}

#else

GR_INLINE float gr_max(float a, float b)
{
    return a > b ? a : b;
}

GR_INLINE float gr_clamp(float value, float low, float high)
{
    value = gr_max(value, low);
    return value < high ? value : high;
}

GR_INLINE float gr_saturate(float value)
{
    return gr_clamp(value, 0, 1);
}

/* Takes out the power of two that leaves a number near 1, and sums the series of atanh. */
GR_INLINE float gr_log2(float value)
{
    int32_t whole = (int32_t)(gr_bits_of(value * 1.41421356F) >> 23) - 127;
    float rest = gr_float_of(gr_bits_of(value) - ((uint32_t)whole << 23));
    float z = (rest - 1) / (rest + 1), square = z * z;

    return (float)whole +
           z * 2.88539008F * (1 + square * (1.0F / 3 + square * (1.0F / 5 + square * (1.0F / 7))));
}

/* Takes out the nearest whole number, and sums the series of exp. */
GR_INLINE float gr_exp2(float value)
{
    int32_t biased = (int32_t)(value + 127.5F);
    float t = (value - (float)(biased - 127)) * 0.69314718F;
    float tail = 1.0F / 24 + t * (1.0F / 120 + t * (1.0F / 720));

    return gr_float_of((uint32_t)biased << 23) *
           (1 + t * (1 + t * (0.5F + t * (1.0F / 6 + t * tail))));
}

GR_INLINE uint16_t gr_to_float16(float value)
{
    const uint32_t infinity = 0x7c00, exponent_change = (127U - 15) << 23;
    uint32_t sign = gr_bits_of(value) >> 16 & 0x8000;
    float size = gr_abs(value);

    if (size >= 0x1p16F)
        return sign | infinity;
    if (size < 0x1p-14F) /* the sum is rounded to a subnormal's step */
        return sign | (gr_bits_of(size + 0.5F) - gr_bits_of(0.5F));
    return sign | gr_round_off(gr_bits_of(size) - exponent_change, 13);
}

GR_INLINE uint32_t gr_to_float16_pair(float low, float high)
{
    return gr_to_float16(low) | (uint32_t)gr_to_float16(high) << 16;
}

#endif

#endif
