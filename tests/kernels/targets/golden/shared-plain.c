/* spmv, float32, avx2
   levels=i:U,k:C16 loops=i:parallel,k:lanes16 values=shared */

APART int compute_part0(int64_t share,
        int64_t room_1,
        char *scratch_1,
        int64_t private_at_1,
        const int64_t *restrict shares_1,
        const int64_t *restrict blocks_1,
        const real *restrict values_1,
        const int32_t *restrict starts_1,
        int64_t value_step_1,
        const real *restrict x_1,
        int64_t size_k_1,
        const uint16_t *restrict terms_1,
        const uint8_t *restrict lengths_1,
        const int32_t *restrict results_1,
        const real *restrict scales_1,
        int64_t scale_step_1,
        real *restrict out_1) {
    real8 probe_1 = splat8((real)0.0);
    real probe_2 = (real)0.0;
    real *restrict sums_1 = (real *)(scratch_1 + private_at_1) + share * ((room_1 + 15) & -16);
    fill_reals(sums_1, 16, (real)0.0);
    int64_t end_1 = shares_1[share + 1];
    for (int64_t block_1 = shares_1[share]; block_1 < end_1; block_1++) {
        int64_t filled_1 = 16;
        int64_t end_2 = blocks_1[(block_1 + 1) * 4];
        for (int64_t piece_1 = blocks_1[block_1 * 4]; piece_1 < end_2; piece_1++) {
            int64_t first_1 = (int64_t)starts_1[piece_1];
            store8(sums_1 + filled_1, load8(values_1 + piece_1 * value_step_1) * span8(x_1, first_1, size_k_1));
            store8(sums_1 + filled_1 + 8, load8(values_1 + piece_1 * value_step_1 + 8) * span8(x_1, first_1 + 8, size_k_1));
            filled_1 += 16;
        }
        int64_t position_1 = blocks_1[block_1 * 4 + 2];
        int64_t end_3 = blocks_1[(block_1 + 1) * 4 + 1];
        for (int64_t slice_1 = blocks_1[block_1 * 4 + 1]; slice_1 < end_3; slice_1++) {
            int64_t end_4 = position_1 + (int64_t)lengths_1[slice_1] * 16;
            real8 sum_1 = pick8_16(sums_1, terms_1 + position_1);
            real8 sum_2 = pick8_16(sums_1, terms_1 + position_1 + 8);
            position_1 += 16;
            for (; position_1 < end_4; position_1 += 16) {
                sum_1 += pick8_16(sums_1, terms_1 + position_1);
                sum_2 += pick8_16(sums_1, terms_1 + position_1 + 8);
            }
            store8(sums_1 + filled_1, sum_1);
            store8(sums_1 + filled_1 + 8, sum_2);
            filled_1 += 16;
        }
        int64_t row_1 = blocks_1[block_1 * 4 + 3];
        int64_t end_5 = blocks_1[(block_1 + 1) * 4 + 3];
        for (; row_1 < end_5 - 7; row_1 += 8) {
            real8 total_1 = load8(scales_1 + row_1 * scale_step_1) * pick8_32(sums_1, (const uint32_t *)results_1 + row_1);
            probe_1 += total_1 * (real)0.0;
            store8(out_1 + row_1, total_1);
        }
        for (; row_1 < end_5; row_1++) {
            real total_2 = scales_1[row_1 * scale_step_1] * sums_1[(int64_t)results_1[row_1]];
            probe_2 += total_2 * (real)0.0;
            out_1[row_1] = total_2;
        }
    }
    return across8(probe_1) != (real)0.0 || probe_2 != (real)0.0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], operands[2], arguments[2], (void *)arguments[3], (void *)arguments[4], (void *)arguments[5], (void *)arguments[6], arguments[7], operands[0], arguments[8], (void *)arguments[9], (void *)arguments[10], (void *)arguments[11], (void *)arguments[12], arguments[13], operands[1]);
    }
    return redo;
}
