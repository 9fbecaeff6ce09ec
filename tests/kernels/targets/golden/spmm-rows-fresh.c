/* spmm:32, float32, avx2
   levels=i:U,k:C16 loops=i:parallel,k,j:lanes fresh=2048 */

APART int compute_part0(int64_t share,
        int64_t size_i_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict fresh_pointers_1,
        const uint32_t *restrict fresh_coordinates_1,
        const real *restrict B_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const real *restrict values_1,
        real *restrict out_1) {
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1 = cuts_1[share]; i_1 < end_1; i_1++) {
        int64_t end_2 = (int64_t)fresh_pointers_1[i_1 + 2 + 1];
        for (int64_t fresh_1 = (int64_t)fresh_pointers_1[i_1 + 2]; fresh_1 < end_2; fresh_1++) {
            prefetch(B_1, (int64_t)fresh_coordinates_1[fresh_1] * 32, 2);
        }
        real8 sum_1 = splat8((real)0.0);
        real8 sum_2 = splat8((real)0.0);
        real8 sum_3 = splat8((real)0.0);
        real8 sum_4 = splat8((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1];
        int64_t end_3 = (int64_t)pointers1_1[i_1 + 1];
        for (; position_1 < end_3; position_1++) {
            int64_t k_1 = (int64_t)coordinates1_1[position_1];
            sum_1 += values_1[position_1] * load8(B_1 + k_1 * 32);
            sum_2 += values_1[position_1] * load8(B_1 + k_1 * 32 + 8);
            sum_3 += values_1[position_1] * load8(B_1 + k_1 * 32 + 16);
            sum_4 += values_1[position_1] * load8(B_1 + k_1 * 32 + 24);
        }
        store8(out_1 + i_1 * 32, sum_1);
        store8(out_1 + i_1 * 32 + 8, sum_2);
        store8(out_1 + i_1 * 32 + 16, sum_3);
        store8(out_1 + i_1 * 32 + 24, sum_4);
    }
    return 0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], (void *)arguments[2], (void *)arguments[3], (void *)arguments[4], operands[0], (void *)arguments[5], (void *)arguments[6], (void *)arguments[7], operands[1]);
    }
    return redo;
}
