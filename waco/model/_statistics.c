/* The statistics of a pattern that the models read. Only the rows' lengths take more than a fixed sample. */
#include "passes/fills.h"
#include "passes/lengths.h"
#include "passes/likeness.h"
#include "passes/locality.h"

/* Returns 0 if there is no memory. */
static int measure(const Pattern *pattern, int64_t columns, Results *results) {
    struct { Table table; Band band; } *room = malloc(sizeof *room);
    const int has_room = room && measure_lengths(pattern, results);
    if (has_room) {
        memset(&room->table, 0, sizeof room->table);
        measure_gaps(pattern, columns, results);
        measure_reuse(pattern, &room->table, results);
        if (!pattern->middle) measure_fills(pattern, &room->band, &room->table, results);
        if (!pattern->middle) measure_likeness(pattern, columns, &room->table, results);
    }
    free(room);
    return has_room;
}

static PyObject *statistics(PyObject *module, PyObject *arguments) {
    Pattern pattern;
    long long columns;
    Results results = {0};
    int has_room = 1;
    if (!PyArg_ParseTuple(arguments, "O&Li", to_pattern, &pattern, &columns, &results.lanes)) return NULL;
    results.lanes &= LANES[0] | LANES[1] | LANES[2];
    Py_BEGIN_ALLOW_THREADS
    if (pattern.nonzeros > 1) has_room = measure(&pattern, columns, &results);
    Py_END_ALLOW_THREADS
    PyObject *named = has_room ? PyDict_New() : PyErr_NoMemory();
    for (int n = 0; named && n < results.count; n++) {
        const int lanes = results.found[n].lanes;
        PyObject *name = PyUnicode_FromFormat(lanes ? "%s@%d" : "%s", results.found[n].name, lanes);
        PyObject *value = PyFloat_FromDouble(results.found[n].value);
        if (!name || !value || PyDict_SetItem(named, name, value)) Py_CLEAR(named);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return named;
}

static PyMethodDef methods[] = {{"statistics", statistics, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_statistics", NULL, -1, methods};

PyMODINIT_FUNC PyInit__statistics(void) {
    import_array();
    return PyModule_Create(&module);
}
