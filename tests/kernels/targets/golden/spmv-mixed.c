/* spmv, float32, avx2
   rows=filled:60 split=i:8 levels=i.1:U,k.diagonal:C16,i.0:U loops=i.1:parallel,k.diagonal,i.0:lanes inside | rows=filled:60 split=i:8,k:16 levels=i.1:U,k.window:C16,i.0:U,k.0:S8 loops=i.1:parallel,k.window,i.0:lanes | order=length:4096 split=i:8 levels=i.1:U,k.slot:R,i.0:U,k:S16 loops=i.1:parallel,k.slot,i.0:lanes */

APART int compute_part0(int64_t share,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const real *restrict values_1,
        const real *restrict x_1,
        const int32_t *restrict rows_1,
        real *restrict out_1) {
    real8 probe_1 = splat8((real)0.0);
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        real8 sum_1 = splat8((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
        for (; position_1 < end_2; position_1++) {
            int64_t k_diagonal_1 = (int64_t)coordinates1_1[position_1];
            sum_1 += load8(values_1 + position_1 * 8) * load8(x_1 + k_diagonal_1 - 7);
        }
        probe_1 += sum_1 * (real)0.0;
        store8(out_1 + (int64_t)rows_1[i_1_1], sum_1);
    }
    return across8(probe_1) != (real)0.0;
}

APART int compute_part1(int64_t share,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const uint8_t *restrict coordinates3_1,
        const real *restrict values_1,
        const real *restrict x_1,
        int64_t size_k_1,
        int64_t row_count_1,
        const int32_t *restrict rows_1,
        real *restrict out_1) {
    real8 probe_1 = splat8((real)0.0);
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        real8 sum_1 = splat8((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
        for (; position_1 < end_2; position_1++) {
            int64_t k_window_1 = (int64_t)coordinates1_1[position_1];
            sum_1 += load8(values_1 + position_1 * 8) * window(x_1, k_window_1, size_k_1, coordinates3_1 + position_1 * 8, 2);
        }
        probe_1 += sum_1 * (real)0.0;
        if (i_1_1 * 8 + 7 < row_count_1) {
            store8(out_1 + (int64_t)rows_1[i_1_1], sum_1);
        } else {
            for (int64_t lane_1 = 0; lane_1 < 8; lane_1++) {
                if (i_1_1 * 8 + lane_1 < row_count_1) {
                    real8 spilled_1 = sum_1;
                    out_1[(int64_t)rows_1[i_1_1] + lane_1] = spilled_1[lane_1];
                }
            }
        }
    }
    return across8(probe_1) != (real)0.0;
}

APART int compute_part2(int64_t share,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates3_1,
        const real *restrict values_1,
        const real *restrict x_1,
        int64_t row_count_1,
        const int32_t *restrict rows_1,
        real *restrict out_1) {
    real8 probe_1 = splat8((real)0.0);
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        real8 sum_1 = splat8((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1_1 + 1];
        for (; position_1 < end_2; position_1++) {
            sum_1 += load8(values_1 + position_1 * 8) * pick8_16(x_1, coordinates3_1 + position_1 * 8);
        }
        probe_1 += sum_1 * (real)0.0;
        if (i_1_1 * 8 + 7 < row_count_1) {
            #pragma GCC unroll 16
            for (int64_t lane_1 = 0; lane_1 < 8; lane_1++) {
                out_1[(int64_t)rows_1[i_1_1 * 8 + lane_1]] = sum_1[lane_1];
            }
        } else {
            for (int64_t lane_2 = 0; lane_2 < 8; lane_2++) {
                if (i_1_1 * 8 + lane_2 < row_count_1) {
                    real8 spilled_1 = sum_1;
                    out_1[(int64_t)rows_1[i_1_1 * 8 + lane_2]] = spilled_1[lane_2];
                }
            }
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
            redo |= compute_part1(share, arguments[7], (void *)arguments[8], (void *)arguments[9], (void *)arguments[10], (void *)arguments[11], (void *)arguments[12], operands[0], arguments[13], arguments[14], (void *)arguments[15], operands[1]);
        if (phase == 0)
            redo |= compute_part2(share, arguments[16], (void *)arguments[17], (void *)arguments[18], (void *)arguments[19], (void *)arguments[20], operands[0], arguments[21], (void *)arguments[22], operands[1]);
    }
    return redo;
}
