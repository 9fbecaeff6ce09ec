/* Stored values as a byte each, which numbers them in a table. */
#include "plan.h"

enum { MOST_CODES = 256 };

HOT int64_t code_values_of(const char *values, int64_t count, int64_t size, char *table, uint8_t *codes) {
    enum { BITS = 12 };
    uint64_t known[MOST_CODES];
    int16_t numbers[1 << BITS] = {0}; /* By hash: a code, plus one. */
    int64_t distinct = 0;
    for (int64_t n = 0; n < count; n++) {
        uint64_t bits = 0;
        memcpy(&bits, values + n * size, size);
        uint64_t at = (bits ^ bits >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - BITS);
        while (numbers[at] && known[numbers[at] - 1] != bits) at = (at + 1) % (1 << BITS);
        if (!numbers[at]) {
            if (distinct == MOST_CODES) return MOST_CODES + 1;
            memcpy(table + distinct * size, values + n * size, size);
            known[distinct] = bits, numbers[at] = (int16_t)++distinct;
        }
        codes[n] = (uint8_t)(numbers[at] - 1);
    }
    return distinct;
}

/* Returns how many differ in some bit. Past `MOST_CODES` it gives up, and the kernel reads the values as they are. */
static int64_t code_values(const char *values, int64_t count, int64_t size, char *table, uint8_t *codes) {
    return size == 4 ? code_values_of(values, count, 4, table, codes) : code_values_of(values, count, 8, table, codes);
}
