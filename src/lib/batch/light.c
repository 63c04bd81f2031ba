#include "batch/light.h"

enum gamut { BT709, BT2020, P3, GAMUTS };

/* From the chromaticities in ITU-T H.273. All three have D65 as their white. */
static const struct gr_light gamuts[GAMUTS] = {
    [BT709] = {.luminance = {0.21263901F, 0.71516868F, 0.07219232F},
               .to_bt709 = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
    [BT2020] = {.luminance = {0.26270021F, 0.67799807F, 0.05930172F},
                .to_bt709 = {{1.66049100F, -0.58764114F, -0.07284986F},
                             {-0.12455047F, 1.13289990F, -0.00834942F},
                             {-0.01815076F, -0.10057890F, 1.11872966F}}},
    [P3] = {.luminance = {0.22897456F, 0.69173852F, 0.07928691F},
            .to_bt709 = {{1.22494018F, -0.22494018F, 0},
                         {-0.04205695F, 1.04205695F, 0},
                         {-0.01963755F, -0.07863605F, 1.09827360F}}},
};

/* Both of these take ITU-T H.273 codes. */
static enum gr_curve curve_of(uint8_t transfer)
{
    switch (transfer) {
    case 0:  /* unknown */
    case 1:  /* BT.709 */
    case 2:  /* unspecified */
    case 6:  /* BT.601 */
    case 14: /* BT.2020, 10 bits */
    case 15: /* BT.2020, 12 bits */
        return GR_CURVE_SDR;
    case 16:
        return GR_CURVE_PQ;
    case 18:
        return GR_CURVE_HLG;
    default:
        return GR_CURVE_NONE;
    }
}

static enum gamut gamut_of(uint8_t primaries, bool is_hdr)
{
    switch (primaries) {
    case 0:
    case 2:
        return is_hdr ? BT2020 : BT709;
    case 1:
        return BT709;
    case 9:
        return BT2020;
    case 12:
        return P3;
    default: /* those of standard definition are close to BT.709's */
        return is_hdr ? GAMUTS : BT709;
    }
}

int gr_light_kind(const struct gpuring_image *image)
{
    enum gr_curve curve = curve_of(image->transfer);
    bool is_hdr = curve == GR_CURVE_PQ || curve == GR_CURVE_HLG;
    enum gamut gamut = gamut_of(image->primaries, is_hdr);

    if (gamut == GAMUTS)
        return GR_UNKNOWN_LIGHT;
    if (curve == GR_CURVE_NONE || (!is_hdr && gamut == BT709))
        return GR_PLAIN_LIGHT;
    return (int)(curve * GAMUTS + gamut);
}

void gr_light_describe(int kind, bool bgr, struct gr_light *light)
{
    const struct gr_light *gamut = &gamuts[kind % GAMUTS];

    light->curve = kind / GAMUTS;
    for (int i = 0; i < 3; i++) {
        int row = bgr ? 2 - i : i;
        light->luminance[row] = gamut->luminance[i];
        for (int j = 0; j < 3; j++)
            light->to_bt709[row][bgr ? 2 - j : j] = gamut->to_bt709[i][j];
    }
}
