/* spmm:32, float32, avx2
   split=i:3 levels=i.1:U,i.mask:U,k:C16,i.0:M loops=i.1:parallel,i.mask:unrolled,k,i.0:unrolled,j:lanes */

APART int compute_part0(int64_t share,
        int64_t extent_i_1_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers2_1,
        const int32_t *restrict pointers3_1,
        const uint16_t *restrict coordinates2_1,
        const real *restrict values_1,
        const real *restrict B_1,
        int64_t size_i_1,
        real *restrict out_1) {
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1_1 = cuts_1[share]; i_1_1 < end_1; i_1_1++) {
        real8 sum_1 = splat8((real)0.0);
        real8 sum_2 = splat8((real)0.0);
        real8 sum_3 = splat8((real)0.0);
        real8 sum_4 = splat8((real)0.0);
        real8 sum_5 = splat8((real)0.0);
        real8 sum_6 = splat8((real)0.0);
        real8 sum_7 = splat8((real)0.0);
        real8 sum_8 = splat8((real)0.0);
        real8 sum_9 = splat8((real)0.0);
        real8 sum_10 = splat8((real)0.0);
        real8 sum_11 = splat8((real)0.0);
        real8 sum_12 = splat8((real)0.0);
        int64_t position_1 = (int64_t)pointers2_1[i_1_1 * 8 + 1];
        int64_t end_2 = (int64_t)pointers2_1[i_1_1 * 8 + 1 + 1];
        int64_t cursor_1 = (int64_t)pointers3_1[position_1];
        for (; position_1 < end_2; position_1++) {
            int64_t k_1 = (int64_t)coordinates2_1[position_1];
            sum_1 += values_1[cursor_1] * load8(B_1 + k_1 * 32);
            sum_2 += values_1[cursor_1] * load8(B_1 + k_1 * 32 + 8);
            sum_3 += values_1[cursor_1] * load8(B_1 + k_1 * 32 + 16);
            sum_4 += values_1[cursor_1] * load8(B_1 + k_1 * 32 + 24);
            cursor_1 += 1;
        }
        int64_t position_2 = (int64_t)pointers2_1[i_1_1 * 8 + 2];
        int64_t end_3 = (int64_t)pointers2_1[i_1_1 * 8 + 2 + 1];
        int64_t cursor_2 = (int64_t)pointers3_1[position_2];
        for (; position_2 < end_3; position_2++) {
            int64_t k_2 = (int64_t)coordinates2_1[position_2];
            sum_5 += values_1[cursor_2] * load8(B_1 + k_2 * 32);
            sum_6 += values_1[cursor_2] * load8(B_1 + k_2 * 32 + 8);
            sum_7 += values_1[cursor_2] * load8(B_1 + k_2 * 32 + 16);
            sum_8 += values_1[cursor_2] * load8(B_1 + k_2 * 32 + 24);
            cursor_2 += 1;
        }
        int64_t position_3 = (int64_t)pointers2_1[i_1_1 * 8 + 3];
        int64_t end_4 = (int64_t)pointers2_1[i_1_1 * 8 + 3 + 1];
        int64_t cursor_3 = (int64_t)pointers3_1[position_3];
        for (; position_3 < end_4; position_3++) {
            int64_t k_3 = (int64_t)coordinates2_1[position_3];
            sum_1 += values_1[cursor_3] * load8(B_1 + k_3 * 32);
            sum_5 += values_1[cursor_3 + 1] * load8(B_1 + k_3 * 32);
            sum_2 += values_1[cursor_3] * load8(B_1 + k_3 * 32 + 8);
            sum_6 += values_1[cursor_3 + 1] * load8(B_1 + k_3 * 32 + 8);
            sum_3 += values_1[cursor_3] * load8(B_1 + k_3 * 32 + 16);
            sum_7 += values_1[cursor_3 + 1] * load8(B_1 + k_3 * 32 + 16);
            sum_4 += values_1[cursor_3] * load8(B_1 + k_3 * 32 + 24);
            sum_8 += values_1[cursor_3 + 1] * load8(B_1 + k_3 * 32 + 24);
            cursor_3 += 2;
        }
        int64_t position_4 = (int64_t)pointers2_1[i_1_1 * 8 + 4];
        int64_t end_5 = (int64_t)pointers2_1[i_1_1 * 8 + 4 + 1];
        int64_t cursor_4 = (int64_t)pointers3_1[position_4];
        for (; position_4 < end_5; position_4++) {
            int64_t k_4 = (int64_t)coordinates2_1[position_4];
            sum_9 += values_1[cursor_4] * load8(B_1 + k_4 * 32);
            sum_10 += values_1[cursor_4] * load8(B_1 + k_4 * 32 + 8);
            sum_11 += values_1[cursor_4] * load8(B_1 + k_4 * 32 + 16);
            sum_12 += values_1[cursor_4] * load8(B_1 + k_4 * 32 + 24);
            cursor_4 += 1;
        }
        int64_t position_5 = (int64_t)pointers2_1[i_1_1 * 8 + 5];
        int64_t end_6 = (int64_t)pointers2_1[i_1_1 * 8 + 5 + 1];
        int64_t cursor_5 = (int64_t)pointers3_1[position_5];
        for (; position_5 < end_6; position_5++) {
            int64_t k_5 = (int64_t)coordinates2_1[position_5];
            sum_1 += values_1[cursor_5] * load8(B_1 + k_5 * 32);
            sum_9 += values_1[cursor_5 + 1] * load8(B_1 + k_5 * 32);
            sum_2 += values_1[cursor_5] * load8(B_1 + k_5 * 32 + 8);
            sum_10 += values_1[cursor_5 + 1] * load8(B_1 + k_5 * 32 + 8);
            sum_3 += values_1[cursor_5] * load8(B_1 + k_5 * 32 + 16);
            sum_11 += values_1[cursor_5 + 1] * load8(B_1 + k_5 * 32 + 16);
            sum_4 += values_1[cursor_5] * load8(B_1 + k_5 * 32 + 24);
            sum_12 += values_1[cursor_5 + 1] * load8(B_1 + k_5 * 32 + 24);
            cursor_5 += 2;
        }
        int64_t position_6 = (int64_t)pointers2_1[i_1_1 * 8 + 6];
        int64_t end_7 = (int64_t)pointers2_1[i_1_1 * 8 + 6 + 1];
        int64_t cursor_6 = (int64_t)pointers3_1[position_6];
        for (; position_6 < end_7; position_6++) {
            int64_t k_6 = (int64_t)coordinates2_1[position_6];
            sum_5 += values_1[cursor_6] * load8(B_1 + k_6 * 32);
            sum_9 += values_1[cursor_6 + 1] * load8(B_1 + k_6 * 32);
            sum_6 += values_1[cursor_6] * load8(B_1 + k_6 * 32 + 8);
            sum_10 += values_1[cursor_6 + 1] * load8(B_1 + k_6 * 32 + 8);
            sum_7 += values_1[cursor_6] * load8(B_1 + k_6 * 32 + 16);
            sum_11 += values_1[cursor_6 + 1] * load8(B_1 + k_6 * 32 + 16);
            sum_8 += values_1[cursor_6] * load8(B_1 + k_6 * 32 + 24);
            sum_12 += values_1[cursor_6 + 1] * load8(B_1 + k_6 * 32 + 24);
            cursor_6 += 2;
        }
        int64_t position_7 = (int64_t)pointers2_1[i_1_1 * 8 + 7];
        int64_t end_8 = (int64_t)pointers2_1[i_1_1 * 8 + 7 + 1];
        int64_t cursor_7 = (int64_t)pointers3_1[position_7];
        for (; position_7 < end_8; position_7++) {
            int64_t k_7 = (int64_t)coordinates2_1[position_7];
            sum_1 += values_1[cursor_7] * load8(B_1 + k_7 * 32);
            sum_5 += values_1[cursor_7 + 1] * load8(B_1 + k_7 * 32);
            sum_9 += values_1[cursor_7 + 2] * load8(B_1 + k_7 * 32);
            sum_2 += values_1[cursor_7] * load8(B_1 + k_7 * 32 + 8);
            sum_6 += values_1[cursor_7 + 1] * load8(B_1 + k_7 * 32 + 8);
            sum_10 += values_1[cursor_7 + 2] * load8(B_1 + k_7 * 32 + 8);
            sum_3 += values_1[cursor_7] * load8(B_1 + k_7 * 32 + 16);
            sum_7 += values_1[cursor_7 + 1] * load8(B_1 + k_7 * 32 + 16);
            sum_11 += values_1[cursor_7 + 2] * load8(B_1 + k_7 * 32 + 16);
            sum_4 += values_1[cursor_7] * load8(B_1 + k_7 * 32 + 24);
            sum_8 += values_1[cursor_7 + 1] * load8(B_1 + k_7 * 32 + 24);
            sum_12 += values_1[cursor_7 + 2] * load8(B_1 + k_7 * 32 + 24);
            cursor_7 += 3;
        }
        if (i_1_1 * 3 < size_i_1) {
            store8(out_1 + i_1_1 * 3 * 32, sum_1);
        }
        if (i_1_1 * 3 < size_i_1) {
            store8(out_1 + i_1_1 * 3 * 32 + 8, sum_2);
        }
        if (i_1_1 * 3 < size_i_1) {
            store8(out_1 + i_1_1 * 3 * 32 + 16, sum_3);
        }
        if (i_1_1 * 3 < size_i_1) {
            store8(out_1 + i_1_1 * 3 * 32 + 24, sum_4);
        }
        if (i_1_1 * 3 + 1 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 1) * 32, sum_5);
        }
        if (i_1_1 * 3 + 1 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 1) * 32 + 8, sum_6);
        }
        if (i_1_1 * 3 + 1 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 1) * 32 + 16, sum_7);
        }
        if (i_1_1 * 3 + 1 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 1) * 32 + 24, sum_8);
        }
        if (i_1_1 * 3 + 2 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 2) * 32, sum_9);
        }
        if (i_1_1 * 3 + 2 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 2) * 32 + 8, sum_10);
        }
        if (i_1_1 * 3 + 2 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 2) * 32 + 16, sum_11);
        }
        if (i_1_1 * 3 + 2 < size_i_1) {
            store8(out_1 + (i_1_1 * 3 + 2) * 32 + 24, sum_12);
        }
    }
    return 0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], (void *)arguments[2], (void *)arguments[3], (void *)arguments[4], (void *)arguments[5], (void *)arguments[6], operands[0], arguments[7], operands[1]);
    }
    return redo;
}
