/* Finds the sums that rows have in common. In rounds, two neighbouring terms that meet in several rows become one
   new term, as in the compression of text by pairs. Terms are only ever added, so nothing cancels. */
#ifndef WACO_PAIRS_H
#define WACO_PAIRS_H
#include "../plan.h"

enum { MOST_ROUNDS = 16, FEWEST_MEETINGS = 2, LEAST_GAIN = 12 /* A round that saves under one load in so many is the last. */ };

typedef struct {
    uint32_t left, right;
} term_pair;

/* Terms below `products` are values times elements of the vector. Term `products + n` is pair `n`. */
typedef struct {
    int64_t rows, length, products, pair_count;
    uint32_t *terms, *ends; /* Of each row among the terms. */
    term_pair *pairs;       /* Room for one for each term that the rows start with. */
} row_terms;

static inline uint32_t hash_of_pair(uint32_t left, uint32_t right, int bits) {
    const uint64_t mixed = (left * UINT64_C(0x9E3779B97F4A7C15) ^ right) * UINT64_C(0xD6E8FEB86659FD93);
    return (uint32_t)(mixed >> (64 - bits));
}

/* `known` holds the numbers of this round's pairs, plus one, and is at most half full. */
static inline uint32_t term_of_pair(row_terms *text, uint32_t *known, int bits, uint32_t left, uint32_t right) {
    for (uint32_t at = hash_of_pair(left, right, bits);; at = (at + 1) & ((UINT64_C(1) << bits) - 1)) {
        if (!known[at]) {
            text->pairs[text->pair_count] = (term_pair){left, right};
            known[at] = (uint32_t)++text->pair_count;
        }
        const term_pair *pair = &text->pairs[known[at] - 1];
        if (pair->left == left && pair->right == right) return (uint32_t)(text->products + known[at] - 1);
    }
}

/* Pairs may share a tally. One that is joined for that reason alone has a single use, and is undone later. */
static void join_once(row_terms *text, uint8_t *tallies, int tally_bits, uint32_t *known, int known_bits) {
    uint32_t *terms = text->terms;
    for (int64_t row = 0, begin = 0; row < text->rows; begin = text->ends[row++])
        for (int64_t e = begin; e + 1 < text->ends[row]; e++) {
            uint8_t *tally = &tallies[hash_of_pair(terms[e], terms[e + 1], tally_bits)];
            *tally += *tally < UINT8_MAX;
        }
    int64_t length = 0;
    for (int64_t row = 0, e = 0; row < text->rows; row++) {
        const int64_t end = text->ends[row];
#define MEETINGS(at) ((at) + 1 < end ? tallies[hash_of_pair(terms[at], terms[(at) + 1], tally_bits)] : 0)
        for (int own = MEETINGS(e); e < end;) {
            const int next = MEETINGS(e + 1);
            if (own >= FEWEST_MEETINGS && own >= next) {
                terms[length++] = term_of_pair(text, known, known_bits, terms[e], terms[e + 1]);
                e += 2, own = MEETINGS(e);
            } else {
                terms[length++] = terms[e++], own = next;
            }
        }
#undef MEETINGS
        text->ends[row] = (uint32_t)length;
    }
    text->length = length;
}

static int join_pairs(row_terms *text, scratch_buffer *scratch) {
    for (int round = 0; round < MOST_ROUNDS && text->length > 1; round++) {
        const int known_bits = bits_for(text->length), tally_bits = (int)least(known_bits + 2, 26);
        const int64_t before = text->length + text->pair_count, known_bytes = (int64_t)sizeof(uint32_t) << known_bits;
        const int64_t bytes = known_bytes + (INT64_C(1) << tally_bits);
        char *tables = reserve(scratch, bytes);
        if (!tables) return NO_MEMORY;
        memset(tables, 0, bytes);
        join_once(text, (uint8_t *)tables + known_bytes, tally_bits, (uint32_t *)tables, known_bits);
        if (before - text->length - text->pair_count < text->length / LEAST_GAIN) break;
    }
    return 0;
}
#endif
