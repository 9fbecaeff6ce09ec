/* How many columns a sampled row shares with its best partners, which bundles and clusters of rows live on.
 *
 * Partners are sought among the rows nearby, and among those that its own columns name. In a mesh the second
 * kind are its neighbours, however they are numbered. */
#include "shared.h"

enum { SEEDS = 48, NEARBY = 12, LINKED = 12, LEADING = 96, RANKS = 5 };

static inline int64_t leading(const Pattern *pattern, int64_t row) {
    return smaller(pattern->pointers[row + 1] - pattern->pointers[row], LEADING);
}

/* The table holds the seed's leading columns. `best` keeps the greatest shares of both rows' that are common. */
static void add_partner(const Pattern *pattern, int64_t seed, int64_t row, Table *table, double *best) {
    if (row == seed || row < 0 || row >= pattern->rows) return;
    const int32_t *columns = pattern->last + pattern->pointers[row], floor = table->floor;
    int64_t common = 0;
    for (int64_t n = 0, count = leading(pattern, row); n < count; n++)
        common += slot_of(table, columns[n], floor)->mark >= floor;
    double share = 2.0 * common / (leading(pattern, seed) + leading(pattern, row));
    for (int rank = 0; rank < RANKS; rank++) {
        const double kept = best[rank];
        best[rank] = share > kept ? share : kept, share = share > kept ? kept : share;
    }
}

static void measure_likeness(const Pattern *pattern, int64_t columns, Table *table, Results *results) {
    static const char *const names[2][RANKS] = {{"nearby_likeness_1", "nearby_likeness_2", [4] = "nearby_likeness_5"},
                                                {"linked_likeness_1", "linked_likeness_2", [4] = "linked_likeness_5"}};
    double sums[2][RANKS] = {{0}};
    for (int number = 1; number <= SEEDS; number++) {
        const int64_t seed = row_of(pattern, spread(number, pattern->nonzeros), 0);
        const int64_t length = pattern->pointers[seed + 1] - pattern->pointers[seed], links = smaller(length, LINKED);
        const int32_t *own = pattern->last + pattern->pointers[seed];
        double best[2][RANKS] = {{0}};
        empty_table(table);
        add_keys(table, own, leading(pattern, seed), 0);
        for (int64_t row = seed - NEARBY; row <= seed + NEARBY; row++) add_partner(pattern, seed, row, table, best[0]);
        for (int64_t n = 0; columns == pattern->rows && n < links; n++)
            add_partner(pattern, seed, own[n * length / links], table, best[1]);
        for (int kind = 0; kind < 2; kind++)
            for (int rank = 0; rank < RANKS; rank++) sums[kind][rank] += best[kind][rank];
    }
    for (int kind = 0; kind < 2; kind++)
        for (int rank = 0; rank < RANKS; rank++)
            if (names[kind][rank]) report(results, names[kind][rank], 0, sums[kind][rank] / SEEDS);
}
