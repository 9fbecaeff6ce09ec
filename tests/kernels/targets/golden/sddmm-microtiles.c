/* sddmm:32, float32, avx512
   split=i:2,k:16 levels=i.1:U,i.mask:U,j:C16,i.0:M loops=i.1:parallel,i.mask:unrolled,j:unrolled2,i.0:unrolled,k.1,k.0:lanes prefetch=3 together paced */

APART int compute_part0(int64_t share,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers2_1,
        const int32_t *restrict pointers3_1,
        const uint16_t *restrict coordinates2_1,
        const real *restrict B_1,
        const real *restrict C_1,
        const real *restrict values_1,
        const int32_t *restrict origins_1,
        real *restrict out_1) {
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        int64_t turn_1 = 0;
        int64_t position_1 = (int64_t)pointers2_1[i_1_1 * 4 + 1];
        int64_t end_2 = (int64_t)pointers2_1[i_1_1 * 4 + 1 + 1];
        int64_t cursor_1 = (int64_t)pointers3_1[position_1];
        for (; position_1 < end_2 - 1; position_1 += 2) {
            turn_1 += 1;
            int64_t j_1 = (int64_t)coordinates2_1[position_1];
            int64_t j_2 = (int64_t)coordinates2_1[position_1 + 1];
            real16 sum_1 = splat16((real)0.0);
            real16 sum_2 = splat16((real)0.0);
            const real *row_1 = view(B_1 + i_1_1 * 2 * 32);
            const real *row_2 = view(B_1 + ((i_1_1 + 1) * 2 + turn_1 % 2) * 32);
            const real *row_3 = view(C_1 + j_1 * 32);
            const real *row_4 = view(C_1 + j_2 * 32);
            const real *row_5 = view(C_1 + (int64_t)coordinates2_1[position_1 + 3] * 32);
            const real *row_6 = view(C_1 + (int64_t)coordinates2_1[position_1 + 1 + 3] * 32);
            for (int64_t k_1_1 = 0; k_1_1 < 2; k_1_1++) {
                prefetch(row_2, k_1_1 * 16, 1);
                prefetch(row_5, k_1_1 * 16, 1);
                prefetch(row_6, k_1_1 * 16, 1);
                real16 vector_1 = held(load16(row_1 + k_1_1 * 16));
                sum_1 += vector_1 * load16(row_3 + k_1_1 * 16);
                sum_2 += vector_1 * load16(row_4 + k_1_1 * 16);
            }
            real4 sums_1 = tree16(sum_1, sum_2, sum_1, sum_2);
            real total_1 = values_1[cursor_1] * sums_1[0];
            int64_t origin_1 = (int64_t)origins_1[cursor_1];
            out_1[origin_1] = total_1;
            real total_2 = values_1[cursor_1 + 1] * sums_1[1];
            int64_t origin_2 = (int64_t)origins_1[cursor_1 + 1];
            out_1[origin_2] = total_2;
            cursor_1 += 2;
        }
        if (position_1 < end_2) {
            turn_1 += 1;
            int64_t j_3 = (int64_t)coordinates2_1[position_1];
            real16 sum_3 = splat16((real)0.0);
            const real *row_7 = view(B_1 + i_1_1 * 2 * 32);
            const real *row_8 = view(B_1 + ((i_1_1 + 1) * 2 + turn_1 % 2) * 32);
            const real *row_9 = view(C_1 + j_3 * 32);
            const real *row_10 = view(C_1 + (int64_t)coordinates2_1[position_1 + 3] * 32);
            for (int64_t k_1_2 = 0; k_1_2 < 2; k_1_2++) {
                prefetch(row_8, k_1_2 * 16, 1);
                prefetch(row_10, k_1_2 * 16, 1);
                sum_3 += load16(row_7 + k_1_2 * 16) * load16(row_9 + k_1_2 * 16);
            }
            real total_3 = values_1[cursor_1] * across16(sum_3);
            int64_t origin_3 = (int64_t)origins_1[cursor_1];
            out_1[origin_3] = total_3;
            cursor_1 += 1;
        }
        int64_t position_2 = (int64_t)pointers2_1[i_1_1 * 4 + 2];
        int64_t end_3 = (int64_t)pointers2_1[i_1_1 * 4 + 2 + 1];
        int64_t cursor_2 = (int64_t)pointers3_1[position_2];
        for (; position_2 < end_3 - 1; position_2 += 2) {
            turn_1 += 1;
            int64_t j_4 = (int64_t)coordinates2_1[position_2];
            int64_t j_5 = (int64_t)coordinates2_1[position_2 + 1];
            real16 sum_4 = splat16((real)0.0);
            real16 sum_5 = splat16((real)0.0);
            const real *row_11 = view(B_1 + (i_1_1 * 2 + 1) * 32);
            const real *row_12 = view(B_1 + ((i_1_1 + 1) * 2 + turn_1 % 2) * 32);
            const real *row_13 = view(C_1 + j_4 * 32);
            const real *row_14 = view(C_1 + j_5 * 32);
            const real *row_15 = view(C_1 + (int64_t)coordinates2_1[position_2 + 3] * 32);
            const real *row_16 = view(C_1 + (int64_t)coordinates2_1[position_2 + 1 + 3] * 32);
            for (int64_t k_1_3 = 0; k_1_3 < 2; k_1_3++) {
                prefetch(row_12, k_1_3 * 16, 1);
                prefetch(row_15, k_1_3 * 16, 1);
                prefetch(row_16, k_1_3 * 16, 1);
                real16 vector_2 = held(load16(row_11 + k_1_3 * 16));
                sum_4 += vector_2 * load16(row_13 + k_1_3 * 16);
                sum_5 += vector_2 * load16(row_14 + k_1_3 * 16);
            }
            real4 sums_2 = tree16(sum_4, sum_5, sum_4, sum_5);
            real total_4 = values_1[cursor_2] * sums_2[0];
            int64_t origin_4 = (int64_t)origins_1[cursor_2];
            out_1[origin_4] = total_4;
            real total_5 = values_1[cursor_2 + 1] * sums_2[1];
            int64_t origin_5 = (int64_t)origins_1[cursor_2 + 1];
            out_1[origin_5] = total_5;
            cursor_2 += 2;
        }
        if (position_2 < end_3) {
            turn_1 += 1;
            int64_t j_6 = (int64_t)coordinates2_1[position_2];
            real16 sum_6 = splat16((real)0.0);
            const real *row_17 = view(B_1 + (i_1_1 * 2 + 1) * 32);
            const real *row_18 = view(B_1 + ((i_1_1 + 1) * 2 + turn_1 % 2) * 32);
            const real *row_19 = view(C_1 + j_6 * 32);
            const real *row_20 = view(C_1 + (int64_t)coordinates2_1[position_2 + 3] * 32);
            for (int64_t k_1_4 = 0; k_1_4 < 2; k_1_4++) {
                prefetch(row_18, k_1_4 * 16, 1);
                prefetch(row_20, k_1_4 * 16, 1);
                sum_6 += load16(row_17 + k_1_4 * 16) * load16(row_19 + k_1_4 * 16);
            }
            real total_6 = values_1[cursor_2] * across16(sum_6);
            int64_t origin_6 = (int64_t)origins_1[cursor_2];
            out_1[origin_6] = total_6;
            cursor_2 += 1;
        }
        int64_t position_3 = (int64_t)pointers2_1[i_1_1 * 4 + 3];
        int64_t end_4 = (int64_t)pointers2_1[i_1_1 * 4 + 3 + 1];
        int64_t cursor_3 = (int64_t)pointers3_1[position_3];
        for (; position_3 < end_4 - 1; position_3 += 2) {
            turn_1 += 1;
            int64_t j_7 = (int64_t)coordinates2_1[position_3];
            int64_t j_8 = (int64_t)coordinates2_1[position_3 + 1];
            real16 sum_7 = splat16((real)0.0);
            real16 sum_8 = splat16((real)0.0);
            real16 sum_9 = splat16((real)0.0);
            real16 sum_10 = splat16((real)0.0);
            const real *row_21 = view(B_1 + i_1_1 * 2 * 32);
            const real *row_22 = view(B_1 + (i_1_1 * 2 + 1) * 32);
            const real *row_23 = view(B_1 + ((i_1_1 + 1) * 2 + turn_1 % 2) * 32);
            const real *row_24 = view(C_1 + j_7 * 32);
            const real *row_25 = view(C_1 + j_8 * 32);
            const real *row_26 = view(C_1 + (int64_t)coordinates2_1[position_3 + 3] * 32);
            const real *row_27 = view(C_1 + (int64_t)coordinates2_1[position_3 + 1 + 3] * 32);
            for (int64_t k_1_5 = 0; k_1_5 < 2; k_1_5++) {
                prefetch(row_23, k_1_5 * 16, 1);
                prefetch(row_26, k_1_5 * 16, 1);
                prefetch(row_27, k_1_5 * 16, 1);
                real16 vector_3 = held(load16(row_21 + k_1_5 * 16));
                real16 vector_4 = held(load16(row_24 + k_1_5 * 16));
                sum_7 += vector_3 * vector_4;
                real16 vector_5 = held(load16(row_22 + k_1_5 * 16));
                sum_8 += vector_5 * vector_4;
                real16 vector_6 = held(load16(row_25 + k_1_5 * 16));
                sum_9 += vector_3 * vector_6;
                sum_10 += vector_5 * vector_6;
            }
            real4 sums_3 = tree16(sum_7, sum_8, sum_9, sum_10);
            real4 total_7 = load4(values_1 + cursor_3) * sums_3;
            #pragma GCC unroll 16
            for (int64_t lane_1 = 0; lane_1 < 4; lane_1++) {
                int64_t origin_7 = (int64_t)origins_1[cursor_3 + lane_1];
                out_1[origin_7] = total_7[lane_1];
            }
            cursor_3 += 4;
        }
        if (position_3 < end_4) {
            turn_1 += 1;
            int64_t j_9 = (int64_t)coordinates2_1[position_3];
            real16 sum_11 = splat16((real)0.0);
            real16 sum_12 = splat16((real)0.0);
            const real *row_28 = view(B_1 + i_1_1 * 2 * 32);
            const real *row_29 = view(B_1 + (i_1_1 * 2 + 1) * 32);
            const real *row_30 = view(B_1 + ((i_1_1 + 1) * 2 + turn_1 % 2) * 32);
            const real *row_31 = view(C_1 + j_9 * 32);
            const real *row_32 = view(C_1 + (int64_t)coordinates2_1[position_3 + 3] * 32);
            for (int64_t k_1_6 = 0; k_1_6 < 2; k_1_6++) {
                prefetch(row_30, k_1_6 * 16, 1);
                prefetch(row_32, k_1_6 * 16, 1);
                real16 vector_7 = held(load16(row_31 + k_1_6 * 16));
                sum_11 += load16(row_28 + k_1_6 * 16) * vector_7;
                sum_12 += load16(row_29 + k_1_6 * 16) * vector_7;
            }
            real4 sums_4 = tree16(sum_11, sum_12, sum_11, sum_12);
            real total_8 = values_1[cursor_3] * sums_4[0];
            int64_t origin_8 = (int64_t)origins_1[cursor_3];
            out_1[origin_8] = total_8;
            real total_9 = values_1[cursor_3 + 1] * sums_4[1];
            int64_t origin_9 = (int64_t)origins_1[cursor_3 + 1];
            out_1[origin_9] = total_9;
            cursor_3 += 2;
        }
    }
    return 0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], (void *)arguments[2], (void *)arguments[3], (void *)arguments[4], (void *)arguments[5], operands[0], operands[1], (void *)arguments[6], (void *)arguments[7], operands[2]);
    }
    return redo;
}
