/* From the levels of an HDR or wide-gamut image to those of SDR BT.709, by way of linear light. The
 * curves are those of ITU-R BT.2100 and BT.1886. */
#ifndef GR_KERNEL_LIGHT_H
#define GR_KERNEL_LIGHT_H

#include "batch/kernel_numbers.h"
#include "batch/launch.h"

#define GR_LN_2 0.69314718F
#define GR_SDR_GAMMA 2.4F

/* In cd/m2. Reference white and HLG's display are those of ITU-R BT.2408. */
#define GR_REFERENCE_WHITE 203.0F
#define GR_PQ_PEAK 10000.0F
#define GR_HLG_PEAK 1000.0F
#define GR_HLG_GAMMA 1.2F /* at that peak */

/* For a base of up to 1, and an exponent from 0 to 8. */
GR_INLINE float gr_power(float base, float exponent)
{
    return base > 0x1p-60F ? gr_exp2(gr_max(gr_log2(base) * exponent, -120)) : 0;
}

/* The standard's formula takes differences of nearly equal numbers, and the change of primaries
 * magnifies what a float loses there. So this works with how far level^(1/m2) is below 1. */
GR_INLINE float gr_pq_to_light(float level)
{
    const float m1 = 2610.0F / 16384, m2 = 2523.0F / 32, c3 = 2392.0F / 128;
    const float gap = 21.0F / 128; /* both 1 - c1 and c2 - c3 */
    float t = gr_log2(gr_max(level, 0x1p-24F)) * (GR_LN_2 / m2);
    float below = -t * (1 + t * (0.5F + t * (1.0F / 6 + t * (1.0F / 24 + t * (1.0F / 120)))));

    return gr_power((gap - below) / (gap + c3 * below), 1 / m1) * (GR_PQ_PEAK / GR_REFERENCE_WHITE);
}

GR_INLINE float gr_hlg_to_scene(float level)
{
    const float a = 0.17883277F, b = 0.28466892F, c = 0.55991073F;

    return level <= 0.5F ? level * level * (1.0F / 3)
                         : (gr_exp2((level - c) * (1 / (a * GR_LN_2))) + b) * (1.0F / 12);
}

GR_INLINE float gr_dot(const float a[3], const float b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* Light above reference white, and colours outside BT.709, are clipped in each channel. */
GR_INLINE void gr_to_sdr(const struct gr_light *light, float levels[3])
{
    float linear[3], gain = 1;

    GR_UNROLL
    for (int c = 0; c < 3; c++)
        linear[c] = light->curve == GR_CURVE_PQ    ? gr_pq_to_light(levels[c])
                    : light->curve == GR_CURVE_HLG ? gr_hlg_to_scene(levels[c])
                                                   : gr_power(levels[c], GR_SDR_GAMMA);
    if (light->curve == GR_CURVE_HLG)
        gain = gr_power(gr_dot(light->luminance, linear), GR_HLG_GAMMA - 1) *
               (GR_HLG_PEAK / GR_REFERENCE_WHITE);
    GR_UNROLL
    for (int c = 0; c < 3; c++)
        levels[c] = gr_saturate(
            gr_power(gr_saturate(gain * gr_dot(light->to_bt709[c], linear)), 1 / GR_SDR_GAMMA));
}

#endif
