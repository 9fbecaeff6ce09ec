/* mttkrp:7, float32, neon
   levels=i:U,k:C16,l:C16 loops=i:parallel,k,l,j:lanes hoist */

APART int compute_part0(int64_t share,
        int64_t size_i_1,
        const int64_t *restrict cuts_1,
        const int32_t *restrict pointers1_1,
        const uint16_t *restrict coordinates1_1,
        const int32_t *restrict pointers2_1,
        const uint16_t *restrict coordinates2_1,
        const real *restrict values_1,
        const real *restrict C_1,
        const real *restrict B_1,
        real *restrict out_1) {
    real4 probe_1 = splat4((real)0.0);
    int64_t end_1 = cuts_1[share + 1];
    for (int64_t i_1 = cuts_1[share]; i_1 < end_1; i_1++) {
        real4 sum_3 = splat4((real)0.0);
        real4 sum_4 = splat4((real)0.0);
        int64_t position_1 = (int64_t)pointers1_1[i_1];
        int64_t end_2 = (int64_t)pointers1_1[i_1 + 1];
        for (; position_1 < end_2; position_1++) {
            int64_t k_1 = (int64_t)coordinates1_1[position_1];
            real4 sum_1 = splat4((real)0.0);
            real4 sum_2 = splat4((real)0.0);
            int64_t position_2 = (int64_t)pointers2_1[position_1];
            int64_t end_3 = (int64_t)pointers2_1[position_1 + 1];
            for (; position_2 < end_3; position_2++) {
                int64_t l_1 = (int64_t)coordinates2_1[position_2];
                sum_1 += values_1[position_2] * load4(C_1 + l_1 * 7);
                sum_2 += values_1[position_2] * load4(C_1 + l_1 * 7 + 3);
            }
            sum_3 += sum_1 * load4(B_1 + k_1 * 7);
            sum_4 += sum_2 * load4(B_1 + k_1 * 7 + 3);
        }
        probe_1 += (sum_3 + sum_4) * (real)0.0;
        store4(out_1 + i_1 * 7, sum_3);
        store4(out_1 + i_1 * 7 + 3, sum_4);
    }
    return across4(probe_1) != (real)0.0;
}

int waco_kernel(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    int redo = 0;
    /* The team may be smaller than was asked for, so a thread may take several shares. */
    for (int64_t share = thread; share < arguments[0]; share += team) {
        if (phase == 0)
            redo |= compute_part0(share, arguments[1], (void *)arguments[2], (void *)arguments[3], (void *)arguments[4], (void *)arguments[5], (void *)arguments[6], (void *)arguments[7], operands[1], operands[0], operands[2]);
    }
    return redo;
}
