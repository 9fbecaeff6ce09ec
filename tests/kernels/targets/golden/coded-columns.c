/* spmv, float32, avx2
   split=i:4 levels=i.1:U,k:C16,i.0:U loops=i.1:parallel,k,i.0:lanes values=coded */

APART int compute_part0(int64_t share,
        int64_t distinct_1,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const real *restrict values_1,
        const uint8_t *restrict codes_1,
        const real *restrict x_1,
        int64_t size_i_1,
        real *restrict out_1) {
    real4 probe_1 = splat4((real)0.0);
    if (distinct_1 < 9) {
        int64_t end_1 = cuts_1[share + 1];
        for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
            real4 sum_1 = splat4((real)0.0);
            int64_t position_1 = (int64_t)pointers1_1[i_1_1];
            int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
            for (; position_1 < end_2; position_1++) {
                int64_t k_1 = (int64_t)coordinates1_1[position_1];
                sum_1 += FIRST(4, decode(values_1, codes_1, position_1 * 4, distinct_1)) * x_1[k_1];
            }
            probe_1 += sum_1 * (real)0.0;
            if (i_1_1 * 4 + 3 < size_i_1) {
                store4(out_1 + i_1_1 * 4, sum_1);
            } else {
                for (int64_t lane_1 = 0; lane_1 < 4; lane_1++) {
                    if (i_1_1 * 4 + lane_1 < size_i_1) {
                        real4 spilled_1 = sum_1;
                        out_1[i_1_1 * 4 + lane_1] = spilled_1[lane_1];
                    }
                }
            }
        }
    } else {
        int64_t end_1 = cuts_1[share + 1];
        for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
            real4 sum_1 = splat4((real)0.0);
            int64_t position_1 = (int64_t)pointers1_1[i_1_1];
            int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
            for (; position_1 < end_2; position_1++) {
                int64_t k_1 = (int64_t)coordinates1_1[position_1];
                sum_1 += FIRST(4, decode(values_1, codes_1, position_1 * 4, distinct_1)) * x_1[k_1];
            }
            probe_1 += sum_1 * (real)0.0;
            if (i_1_1 * 4 + 3 < size_i_1) {
                store4(out_1 + i_1_1 * 4, sum_1);
            } else {
                for (int64_t lane_1 = 0; lane_1 < 4; lane_1++) {
                    if (i_1_1 * 4 + lane_1 < size_i_1) {
                        real4 spilled_1 = sum_1;
                        out_1[i_1_1 * 4 + lane_1] = spilled_1[lane_1];
                    }
                }
            }
        }
    }
    return across4(probe_1) != (real)0.0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], arguments[2], (void *)arguments[3], (void *)arguments[4], (void *)arguments[5], (void *)arguments[6], (void *)arguments[7], operands[0], arguments[8], operands[1]);
    }
    return redo;
}
