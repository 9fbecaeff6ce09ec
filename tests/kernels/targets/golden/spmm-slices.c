/* spmm:8, float32, avx2
   rows=long:128 levels=i:U,k:C16 loops=i:parallel,k:unrolled4,j:lanes shuffle | order=length:256 split=i:4 levels=i.1:U,k.slot:R,i.0:U,k:S16 loops=i.1:parallel,k.slot,i.0:unrolled,j:lanes shuffle words */

APART int compute_part0(int64_t share,
        int64_t row_count_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const real *restrict values_1,
        const real *restrict B_1,
        const int32_t *restrict rows_1,
        real *restrict out_1) {
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1 = cuts_1[share]; i_1 < end_1; i_1++) {
        real8 sum_1 = splat8((real)0.0);
        real8 sum_2 = splat8((real)0.0);
        real8 sum_3 = splat8((real)0.0);
        real8 sum_4 = splat8((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1 + 1];
        for (; position_1 < end_2 - 3; position_1 += 4) {
            int64_t k_1 = (int64_t)coordinates1_1[position_1];
            int64_t k_2 = (int64_t)coordinates1_1[position_1 + 1];
            int64_t k_3 = (int64_t)coordinates1_1[position_1 + 2];
            int64_t k_4 = (int64_t)coordinates1_1[position_1 + 3];
            real8 group_1 = group(values_1 + position_1);
            sum_1 += shuffle8(group_1, 0) * load8(B_1 + k_1 * 8);
            sum_2 += shuffle8(group_1, 1) * load8(B_1 + k_2 * 8);
            sum_3 += shuffle8(group_1, 2) * load8(B_1 + k_3 * 8);
            sum_4 += shuffle8(group_1, 3) * load8(B_1 + k_4 * 8);
        }
        for (; position_1 < end_2; position_1++) {
            int64_t k_5 = (int64_t)coordinates1_1[position_1];
            sum_1 += values_1[position_1] * load8(B_1 + k_5 * 8);
        }
        real8 total_1 = sum_1 + sum_2 + sum_3 + sum_4;
        store8(out_1 + (int64_t)rows_1[i_1] * 8, total_1);
    }
    return 0;
}

APART int compute_part1(int64_t share,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates3_1,
        const real *restrict values_1,
        const real *restrict B_1,
        int64_t row_count_1,
        const int32_t *restrict rows_1,
        real *restrict out_1) {
    real8 probe_1 = splat8((real)0.0);
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        real8 sum_1 = splat8((real)0.0);
        real8 sum_2 = splat8((real)0.0);
        real8 sum_3 = splat8((real)0.0);
        real8 sum_4 = splat8((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
        for (; position_1 < end_2; position_1++) {
            real8 group_1 = group(values_1 + position_1 * 4);
            sum_1 += shuffle8(group_1, 0) * load8(B_1 + in_word(coordinates3_1 + position_1 * 4, 0, 16) * 8);
            sum_2 += shuffle8(group_1, 1) * load8(B_1 + in_word(coordinates3_1 + position_1 * 4, 1, 16) * 8);
            sum_3 += shuffle8(group_1, 2) * load8(B_1 + in_word(coordinates3_1 + position_1 * 4, 2, 16) * 8);
            sum_4 += shuffle8(group_1, 3) * load8(B_1 + in_word(coordinates3_1 + position_1 * 4, 3, 16) * 8);
        }
        probe_1 += (sum_1 + sum_2 + (sum_3 + sum_4)) * (real)0.0;
        if (i_1_1 * 4 < row_count_1) {
            store8(out_1 + (int64_t)rows_1[i_1_1 * 4] * 8, sum_1);
        }
        if (i_1_1 * 4 + 1 < row_count_1) {
            store8(out_1 + (int64_t)rows_1[i_1_1 * 4 + 1] * 8, sum_2);
        }
        if (i_1_1 * 4 + 2 < row_count_1) {
            store8(out_1 + (int64_t)rows_1[i_1_1 * 4 + 2] * 8, sum_3);
        }
        if (i_1_1 * 4 + 3 < row_count_1) {
            store8(out_1 + (int64_t)rows_1[i_1_1 * 4 + 3] * 8, sum_4);
        }
    }
    return across8(probe_1) != (real)0.0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], (void *)arguments[2], (void *)arguments[3], (void *)arguments[4], (void *)arguments[5], operands[0], (void *)arguments[6], operands[1]);
        if (phase == 0)
            redo |= compute_part1(share, arguments[7], (void *)arguments[8], (void *)arguments[9], (void *)arguments[10], (void *)arguments[11], operands[0], arguments[12], (void *)arguments[13], operands[1]);
    }
    return redo;
}
