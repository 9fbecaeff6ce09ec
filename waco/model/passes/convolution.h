/* A layer's pass in vectors of `LANES` floats. It is included once for each size, with its own `NAMED`. */
#define Vector NAMED(Vector)
#define TOGETHER (vectors > 2 ? 2 : 4) /* Rows, so that there are up to eight sums in registers. */
typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float)), may_alias));

/* Adds row `from[n]` of `rows`, times `weights`, to row `to[n]` of `sums`. Its width is `vectors`, unless that is 0. */
INLINE void NAMED(apply)(int count, const int32_t *from, const float *rows, int64_t length, const float *weights,
                  const int32_t *to, float *sums, int64_t width, int vectors) {
    int n = 0;
    for (; vectors && n + TOGETHER <= count; n += TOGETHER) {
        Vector totals[4][4] = {{{0}}};
        for (int64_t c = 0; c < length; c++)
            for (int v = 0; v < vectors; v++) {
                const Vector weight = ((const Vector *)weights)[c * vectors + v];
                for (int t = 0; t < TOGETHER; t++) totals[t][v] += rows[from[n + t] * length + c] * weight;
            }
        for (int t = 0; t < TOGETHER; t++)
            for (int v = 0; v < vectors; v++) ((Vector *)(sums + to[n + t] * width))[v] += totals[t][v];
    }
    for (; n < count; n++)
        for (int64_t c = 0; c < length; c++) {
            const float value = rows[from[n] * length + c];
            for (int64_t o = 0; o < width; o++) sums[to[n] * width + o] += value * weights[c * width + o];
        }
}

/* Adds to `sums` the outer product of each pair's row of `inputs` and of `slopes`. */
INLINE void NAMED(correlate)(int count, const int32_t *from, const float *inputs, int64_t length, const int32_t *to,
                      const float *slopes, float *sums, int64_t width, int vectors) {
    int64_t c = 0;
    for (; vectors && c + TOGETHER <= length; c += TOGETHER) {
        Vector totals[4][4] = {{{0}}};
        for (int n = 0; n < count; n++) {
            const float *input = inputs + from[n] * length + c;
            for (int v = 0; v < vectors; v++) {
                const Vector slope = ((const Vector *)(slopes + to[n] * width))[v];
                for (int t = 0; t < TOGETHER; t++) totals[t][v] += input[t] * slope;
            }
        }
        for (int t = 0; t < TOGETHER; t++)
            for (int v = 0; v < vectors; v++) ((Vector *)(sums + (c + t) * width))[v] += totals[t][v];
    }
    for (; c < length; c++)
        for (int n = 0; n < count; n++) {
            const float value = inputs[from[n] * length + c];
            for (int64_t o = 0; o < width; o++) sums[c * width + o] += value * slopes[to[n] * width + o];
        }
}

INLINE void NAMED(pass)(const Layer *layer, int vectors) {
    const int64_t before = layer->before, after = vectors ? vectors * LANES : layer->after;
    float *restrict outputs = layer->outputs, *restrict slopes = layer->output_slopes, *restrict pooled = layer->pooled;
    for (int64_t start = 0; start < layer->sites; start += STRETCH) {
        const int64_t end = smaller(start + STRETCH, layer->sites);
        if (!slopes) memset(outputs + start * after, 0, (end - start) * after * sizeof(float));
        for (int64_t site = start; slopes && site < end; site++)
            for (int64_t o = 0, at = site * after; o < after; o++, at++)
                slopes[at] = (outputs[at] > 0) * (slopes[at] + layer->shares[site] * pooled[o]);
        for (int64_t tap = 0; tap < layer->taps; tap++) {
            int32_t from[STRETCH], to[STRETCH];
            int count = 0;
            for (int64_t site = start; site < end; site++) {
                from[count] = layer->sources[site * layer->taps + tap] - 1, to[count] = (int32_t)site;
                count += from[count] >= 0;
            }
            const int64_t offset = tap * before * after;
            const float *weights = layer->kernel + offset;
            if (!slopes) NAMED(apply)(count, from, layer->inputs, before, weights, to, outputs, after, vectors);
            else NAMED(correlate)(count, from, layer->inputs, before, to, slopes, layer->kernel_slopes + offset, after, vectors);
            if (layer->input_slopes) NAMED(apply)(count, to, slopes, after, weights, from, layer->input_slopes, after, vectors);
        }
        for (int64_t site = start; !slopes && site < end; site++)
            for (int64_t o = 0, at = site * after; o < after; o++, at++) {
                outputs[at] = outputs[at] > 0 ? outputs[at] : 0;
                pooled[o] += layer->shares[site] * outputs[at];
            }
    }
}

INLINE void NAMED(any_pass)(const Layer *layer) {
    if (layer->after == 4 * LANES) NAMED(pass)(layer, 4);
    else if (layer->after == 2 * LANES) NAMED(pass)(layer, 2);
    else if (layer->after == LANES) NAMED(pass)(layer, 1);
    else NAMED(pass)(layer, 0);
}

#undef Vector
#undef TOGETHER
#undef LANES
#undef NAMED
