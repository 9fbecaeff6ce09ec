/* One layer of WACONet on a table of distinct sites, forwards and backwards.
 *
 * Two thirds of the taps fall on no site. So for a stretch of sites, each tap lists the pairs that it joins,
 * and its weights stay in the first cache while they are applied to all of those. */
#include "pattern.h"

enum { STRETCH = 256 };
#define INLINE static inline __attribute__((always_inline))

typedef struct {
    int64_t sites, taps, before, after;
    const int32_t *sources;
    const float *shares, *inputs, *kernel;
    float *outputs, *pooled;
    /* Backwards, each tap's kernel is transposed and `pooled` holds slopes. The first layer has no `input_slopes`. */
    float *output_slopes, *input_slopes, *kernel_slopes;
} Layer;

#define LANES 8
#define NAMED(name) name##_8
#include "passes/convolution.h"

#ifdef __x86_64__
#define LANES 16
#define NAMED(name) name##_16
#include "passes/convolution.h"

__attribute__((target("avx2,fma"))) static void avx2_pass(const Layer *layer) { any_pass_8(layer); }
__attribute__((target("avx512f,fma"))) static void avx512_pass(const Layer *layer) { any_pass_16(layer); }
#endif

static void fastest_pass(const Layer *layer) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) avx512_pass(layer);
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) avx2_pass(layer);
    else
#endif
        any_pass_8(layer);
}

static PyObject *convolve(PyObject *module, PyObject *arguments) {
    PyObject *given[9] = {NULL};
    long long sites, taps, inputs, before, after;
    if (!PyArg_ParseTuple(arguments, "(LLLLL)OOOOOO|OOO", &sites, &taps, &inputs, &before, &after, given, given + 1,
                          given + 2, given + 3, given + 4, given + 5, given + 6, given + 7, given + 8))
        return NULL;
    if (given[6] && (!given[7] || (given[8] && before != after)))
        return PyErr_Format(PyExc_ValueError, "these slopes do not suit the layer");
    const int64_t weights = taps * before * after, made = sites * after;
    const int64_t lengths[9] = {sites * taps, sites, inputs * before, weights, made, after, made, weights, inputs * before};
    void *data[9] = {NULL};
    for (int n = 0; n < 9 && given[n]; n++)
        if (!(data[n] = array_data(given[n], n ? NPY_FLOAT32 : NPY_INT32, lengths[n]))) return NULL;
    const Layer layer = {sites,   taps,    before,  after,   data[0], data[1], data[2],
                         data[3], data[4], data[5], data[6], data[8], data[7]};
    int is_outside = 0;
    for (int64_t n = 0; n < sites * taps; n++) is_outside |= (uint32_t)layer.sources[n] > (uint32_t)inputs;
    if (is_outside) return PyErr_Format(PyExc_ValueError, "a tap names a site that the layer before lacks");
    Py_BEGIN_ALLOW_THREADS
    fastest_pass(&layer);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"convolve", convolve, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_convolution", NULL, -1, methods};

PyMODINIT_FUNC PyInit__convolution(void) {
    import_array();
    return PyModule_Create(&module);
}
