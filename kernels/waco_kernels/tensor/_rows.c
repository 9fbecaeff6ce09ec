/* `rows.h` for Python. The caller gives arrays of the right lengths. */
#include "../runtime/extension.h"
#include "rows.h"

static int item_bytes(PyObject *array) { return array == Py_None ? 0 : (int)PyArray_ITEMSIZE((PyArrayObject *)array); }

static PyObject *copy(PyObject *module, PyObject *given) {
    row_copy work = {.to.order = 2};
    PyObject *pointers, *columns, *values;
    if (!PyArg_ParseTuple(given, "O&(LL)L(OOO)(O&O&O&)", as_team, &work.team, &work.to.shape[0], &work.to.shape[1],
                          &work.to.nonzeros, &pointers, &columns, &values, as_int32s, &work.to.pointers, as_int32s,
                          &work.to.indices[0], as_address, &work.copied_values) ||
        !as_address(pointers, (void **)&work.pointers) || !as_address(columns, (void **)&work.columns) ||
        !as_address(values, (void **)&work.values))
        return NULL;
    work.pointer_bytes = item_bytes(pointers);
    work.column_bytes = item_bytes(columns);
    work.value_bytes = item_bytes(values);
    int found;
    Py_BEGIN_ALLOW_THREADS
    found = copy_rows(&work);
    Py_END_ALLOW_THREADS
    return findings(found);
}

static PyObject *arrange(PyObject *module, PyObject *given) {
    arrangement work = {0};
    PyObject *shape, *coordinates, *indices;
    if (!PyArg_ParseTuple(given, "O&OLOO&OO&", as_team, &work.team, &shape, &work.to.nonzeros, &coordinates, as_int32s,
                          &work.to.pointers, &indices, as_int32s, &work.entries) ||
        !PyArg_ParseTuple(shape, "LL|L", &work.to.shape[0], &work.to.shape[1], &work.to.shape[2]) ||
        !as_columns(coordinates, work.coordinates, MOST_MODES) || !as_columns(indices, work.to.indices, MOST_MODES - 1))
        return NULL;
    work.to.order = (int)PyTuple_GET_SIZE(shape);
    int found;
    Py_BEGIN_ALLOW_THREADS
    found = arrange_entries(&work);
    Py_END_ALLOW_THREADS
    return findings(found);
}

typedef struct {
    task_team team;
    char *start;
    int32_t *places;
    int64_t count, step; /* The places and the bytes of an element, or else the pages and the bytes of one. */
} touching;

static int touch_share(void *context, int task) {
    const touching *work = context;
    const int64_t begin = work->count * task / work->team.tasks, end = work->count * (task + 1) / work->team.tasks;
    if (!work->places) expect_writes(work->start, begin, end, work->step);
    for (int64_t n = begin; n < end; n++)
        __atomic_store_n(work->start + (work->places ? work->places[n] : n) * work->step, 0, __ATOMIC_RELAXED);
    return 0;
}

static PyObject *touch(PyObject *module, PyObject *given) {
    enum { SMALLEST_PAGE = 4096 };
    touching work;
    PyArrayObject *array, *places;
    if (!PyArg_ParseTuple(given, "O&O!O", as_team, &work.team, &PyArray_Type, &array, &places) ||
        !as_address((PyObject *)array, (void **)&work.start) || !as_int32s((PyObject *)places, (void **)&work.places))
        return NULL;
    work.count = work.places ? PyArray_SIZE(places) : PyArray_NBYTES(array) / SMALLEST_PAGE;
    work.step = work.places ? PyArray_ITEMSIZE(array) : SMALLEST_PAGE;
    Py_BEGIN_ALLOW_THREADS
    each_task(&work.team, touch_share, &work, PyArray_NBYTES(array));
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"touch", touch, METH_VARARGS, "Have each thread write to the pages of its share of an empty array."},
    {"copy", copy, METH_VARARGS, "Check and copy a matrix's compressed rows."},
    {"arrange", arrange, METH_VARARGS, "Check coordinates, and sort them into compressed rows."},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_rows", NULL, -1, functions};

PyMODINIT_FUNC PyInit__rows(void) {
    import_array();
    PyObject *module = import_team() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddIntMacro(module, MALFORMED) || PyModule_AddIntMacro(module, UNSORTED) ||
                   PyModule_AddIntMacro(module, REPEATS)))
        Py_CLEAR(module);
    return module;
}
