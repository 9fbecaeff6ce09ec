/* spmm:4, float64, neon
   rows=filled:70 split=i:2 levels=i.1:U,k:C16,i.0:U loops=i.1:parallel,k,i.0:unrolled,j:lanes | order=length:256 split=i:4 levels=i.1:U,k.slot:R,i.0:U,k:S16 loops=i.1:parallel,k.slot,i.0:unrolled,j:lanes shuffle words */

APART int compute_part0(int64_t share,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const real *restrict values_1,
        const real *restrict B_1,
        int64_t row_count_1,
        const int32_t *restrict rows_1,
        real *restrict out_1) {
    real2 probe_1 = splat2((real)0.0);
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        real2 sum_1 = splat2((real)0.0);
        real2 sum_2 = splat2((real)0.0);
        real2 sum_3 = splat2((real)0.0);
        real2 sum_4 = splat2((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
        for (; position_1 < end_2; position_1++) {
            int64_t k_1 = (int64_t)coordinates1_1[position_1];
            sum_1 += values_1[position_1 * 2] * load2(B_1 + k_1 * 4);
            sum_2 += values_1[position_1 * 2] * load2(B_1 + k_1 * 4 + 2);
            sum_3 += values_1[position_1 * 2 + 1] * load2(B_1 + k_1 * 4);
            sum_4 += values_1[position_1 * 2 + 1] * load2(B_1 + k_1 * 4 + 2);
        }
        probe_1 += (sum_1 + sum_2 + (sum_3 + sum_4)) * (real)0.0;
        if (i_1_1 * 2 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1] * 4, sum_1);
        }
        if (i_1_1 * 2 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1] * 4 + 2, sum_2);
        }
        if (i_1_1 * 2 + 1 < row_count_1) {
            store2(out_1 + ((int64_t)rows_1[i_1_1] + 1) * 4, sum_3);
        }
        if (i_1_1 * 2 + 1 < row_count_1) {
            store2(out_1 + ((int64_t)rows_1[i_1_1] + 1) * 4 + 2, sum_4);
        }
    }
    return across2(probe_1) != (real)0.0;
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
    real2 probe_1 = splat2((real)0.0);
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        real2 sum_1 = splat2((real)0.0);
        real2 sum_2 = splat2((real)0.0);
        real2 sum_3 = splat2((real)0.0);
        real2 sum_4 = splat2((real)0.0);
        real2 sum_5 = splat2((real)0.0);
        real2 sum_6 = splat2((real)0.0);
        real2 sum_7 = splat2((real)0.0);
        real2 sum_8 = splat2((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
        for (; position_1 < end_2; position_1++) {
            real2 group_1 = load2(values_1 + position_1 * 4);
            real2 group_2 = load2(values_1 + position_1 * 4 + 2);
            sum_1 += shuffle2(group_1, 0) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 0, 16) * 4);
            sum_2 += shuffle2(group_1, 0) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 0, 16) * 4 + 2);
            sum_3 += shuffle2(group_1, 1) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 1, 16) * 4);
            sum_4 += shuffle2(group_1, 1) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 1, 16) * 4 + 2);
            sum_5 += shuffle2(group_2, 0) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 2, 16) * 4);
            sum_6 += shuffle2(group_2, 0) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 2, 16) * 4 + 2);
            sum_7 += shuffle2(group_2, 1) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 3, 16) * 4);
            sum_8 += shuffle2(group_2, 1) * load2(B_1 + in_word(coordinates3_1 + position_1 * 4, 3, 16) * 4 + 2);
        }
        probe_1 += (sum_1 + sum_2 + (sum_3 + sum_4) + (sum_5 + sum_6 + (sum_7 + sum_8))) * (real)0.0;
        if (i_1_1 * 4 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4] * 4, sum_1);
        }
        if (i_1_1 * 4 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4] * 4 + 2, sum_2);
        }
        if (i_1_1 * 4 + 1 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4 + 1] * 4, sum_3);
        }
        if (i_1_1 * 4 + 1 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4 + 1] * 4 + 2, sum_4);
        }
        if (i_1_1 * 4 + 2 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4 + 2] * 4, sum_5);
        }
        if (i_1_1 * 4 + 2 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4 + 2] * 4 + 2, sum_6);
        }
        if (i_1_1 * 4 + 3 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4 + 3] * 4, sum_7);
        }
        if (i_1_1 * 4 + 3 < row_count_1) {
            store2(out_1 + (int64_t)rows_1[i_1_1 * 4 + 3] * 4 + 2, sum_8);
        }
    }
    return across2(probe_1) != (real)0.0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], (void *)arguments[2], (void *)arguments[3], (void *)arguments[4], (void *)arguments[5], operands[0], arguments[6], (void *)arguments[7], operands[1]);
        if (phase == 0)
            redo |= compute_part1(share, arguments[8], (void *)arguments[9], (void *)arguments[10], (void *)arguments[11], (void *)arguments[12], operands[0], arguments[13], (void *)arguments[14], operands[1]);
    }
    return redo;
}
