/* spmm:20, float32, avx2
   order=pieces:4096 split=i:2,j:16,k:512 levels=k.1:U,i.1:C16,k.slot:R,i.0:U,k.0:S8 loops=j.1:parallel,k.1,i.1,k.slot,i.0:unrolled,j.0:lanes copy shuffle words */

APART int compute_part0(int64_t share,
        int64_t shares_1,
        int64_t size_i_1,
        char *scratch_1,
        int64_t private_at_1,
        int64_t extent_k_1_1,
        const real *restrict B_1,
        int64_t size_k_1,
        int64_t panel_at_1,
        int64_t split_k_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const int32_t *restrict rows_1,
        int64_t row_count_1,
        const int32_t *restrict pointers2_1,
        const uint16_t *restrict coordinates4_1,
        const real *restrict values_1,
        real *restrict out_1) {
    real8 probe_1 = splat8((real)0.0);
    real4 probe_2 = splat4((real)0.0);
    int64_t end_1 = (share + 1) * 2 / shares_1;
    for (int64_t j_1_1 = share * 2 / shares_1; j_1_1 < end_1; j_1_1++) {
        if (j_1_1 < 1) {
            real *restrict sums_1 = (real *)(scratch_1 + private_at_1) + share * ((size_i_1 * 16 + 15) & -16);
            fill_reals(sums_1, size_i_1 * 16, (real)0.0);
            for (int64_t k_1_1 = 0; k_1_1 < extent_k_1_1; k_1_1++) {
                real *restrict block_1 = (real *)(scratch_1 + panel_at_1) + share * ((size_k_1 * 16 + 15) & -16);
                int64_t first_1 = k_1_1 * split_k_1;
                int64_t end_2 = smaller(split_k_1, size_k_1 - first_1);
                for (int64_t row_1 = 0; row_1 < end_2; row_1++) {
                    copy_reals(block_1 + row_1 * 16, B_1 + (first_1 + row_1) * 20 + j_1_1 * 16, 16);
                }
                int64_t position_1 = (int64_t)pointers1_1[k_1_1];
                int64_t end_3 = (int64_t)pointers1_1[k_1_1 + 1];
                for (; position_1 < end_3; position_1++) {
                    int64_t i_1_1 = (int64_t)coordinates1_1[position_1];
                    prefetch(sums_1, (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2] * 16, 1);
                    prefetch(sums_1, (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2 + 1] * 16, 1);
                    real8 sum_1 = splat8((real)0.0);
                    real8 sum_2 = splat8((real)0.0);
                    real8 sum_3 = splat8((real)0.0);
                    real8 sum_4 = splat8((real)0.0);
                    int64_t position_2 = (int64_t)pointers2_1[position_1];
                    int64_t end_4 = (int64_t)pointers2_1[position_1 + 1];
                    for (; position_2 < end_4; position_2++) {
                        real8 group_1 = group(values_1 + position_2 * 2);
                        sum_1 += shuffle8(group_1, 0) * load8(block_1 + in_word(coordinates4_1 + position_2 * 2, 0, 16) * 16);
                        sum_2 += shuffle8(group_1, 0) * load8(block_1 + in_word(coordinates4_1 + position_2 * 2, 0, 16) * 16 + 8);
                        sum_3 += shuffle8(group_1, 1) * load8(block_1 + in_word(coordinates4_1 + position_2 * 2, 1, 16) * 16);
                        sum_4 += shuffle8(group_1, 1) * load8(block_1 + in_word(coordinates4_1 + position_2 * 2, 1, 16) * 16 + 8);
                    }
                    if (i_1_1 * 2 < row_count_1) {
                        store8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2] * 16, load8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2] * 16) + sum_1);
                    }
                    if (i_1_1 * 2 < row_count_1) {
                        store8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2] * 16 + 8, load8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2] * 16 + 8) + sum_2);
                    }
                    if (i_1_1 * 2 + 1 < row_count_1) {
                        store8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2 + 1] * 16, load8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2 + 1] * 16) + sum_3);
                    }
                    if (i_1_1 * 2 + 1 < row_count_1) {
                        store8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2 + 1] * 16 + 8, load8(sums_1 + (int64_t)rows_1[k_1_1 * row_count_1 + i_1_1 * 2 + 1] * 16 + 8) + sum_4);
                    }
                }
            }
            for (int64_t i_1 = 0; i_1 < size_i_1; i_1++) {
                real8 total_1 = load8(sums_1 + i_1 * 16);
                real8 total_2 = load8(sums_1 + i_1 * 16 + 8);
                probe_1 += (total_1 + total_2) * (real)0.0;
                store8(out_1 + i_1 * 20 + j_1_1 * 16, total_1);
                store8(out_1 + i_1 * 20 + j_1_1 * 16 + 8, total_2);
            }
        } else {
            real *restrict sums_2 = (real *)(scratch_1 + private_at_1) + share * ((size_i_1 * 16 + 15) & -16);
            fill_reals(sums_2, size_i_1 * 16, (real)0.0);
            for (int64_t k_1_2 = 0; k_1_2 < extent_k_1_1; k_1_2++) {
                real *restrict block_2 = (real *)(scratch_1 + panel_at_1) + share * ((size_k_1 * 16 + 15) & -16);
                int64_t first_2 = k_1_2 * split_k_1;
                int64_t end_5 = smaller(split_k_1, size_k_1 - first_2);
                for (int64_t row_2 = 0; row_2 < end_5; row_2++) {
                    copy_reals(block_2 + row_2 * 16, B_1 + (first_2 + row_2) * 20 + j_1_1 * 16, 4);
                }
                int64_t position_3 = (int64_t)pointers1_1[k_1_2];
                int64_t end_6 = (int64_t)pointers1_1[k_1_2 + 1];
                for (; position_3 < end_6; position_3++) {
                    int64_t i_1_2 = (int64_t)coordinates1_1[position_3];
                    prefetch(sums_2, (int64_t)rows_1[k_1_2 * row_count_1 + i_1_2 * 2] * 16, 1);
                    prefetch(sums_2, (int64_t)rows_1[k_1_2 * row_count_1 + i_1_2 * 2 + 1] * 16, 1);
                    real4 sum_5 = splat4((real)0.0);
                    real4 sum_6 = splat4((real)0.0);
                    int64_t position_4 = (int64_t)pointers2_1[position_3];
                    int64_t end_7 = (int64_t)pointers2_1[position_3 + 1];
                    for (; position_4 < end_7; position_4++) {
                        real4 group_2 = load4(values_1 + position_4 * 2);
                        sum_5 += shuffle4(group_2, 0) * load4(block_2 + in_word(coordinates4_1 + position_4 * 2, 0, 16) * 16);
                        sum_6 += shuffle4(group_2, 1) * load4(block_2 + in_word(coordinates4_1 + position_4 * 2, 1, 16) * 16);
                    }
                    if (i_1_2 * 2 < row_count_1) {
                        store4(sums_2 + (int64_t)rows_1[k_1_2 * row_count_1 + i_1_2 * 2] * 16, load4(sums_2 + (int64_t)rows_1[k_1_2 * row_count_1 + i_1_2 * 2] * 16) + sum_5);
                    }
                    if (i_1_2 * 2 + 1 < row_count_1) {
                        store4(sums_2 + (int64_t)rows_1[k_1_2 * row_count_1 + i_1_2 * 2 + 1] * 16, load4(sums_2 + (int64_t)rows_1[k_1_2 * row_count_1 + i_1_2 * 2 + 1] * 16) + sum_6);
                    }
                }
            }
            for (int64_t i_2 = 0; i_2 < size_i_1; i_2++) {
                real4 total_3 = load4(sums_2 + i_2 * 16);
                probe_2 += total_3 * (real)0.0;
                store4(out_1 + i_2 * 20 + j_1_1 * 16, total_3);
            }
        }
    }
    return across8(probe_1) != (real)0.0 || across4(probe_2) != (real)0.0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[0], arguments[1], operands[2], arguments[2], arguments[3], operands[0], arguments[4], arguments[5], arguments[6], (void *)arguments[7], (void *)arguments[8], (void *)arguments[9], arguments[10], (void *)arguments[11], (void *)arguments[12], (void *)arguments[13], operands[1]);
    }
    return redo;
}
