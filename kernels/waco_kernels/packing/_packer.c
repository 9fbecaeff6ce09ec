/* `packer.h` for Python, which allocates the arrays between the two passes. The caller checks lengths. */
#include "../runtime/extension.h"
#include "coding.h"
#include "near.h"
#include "packer.h"
#include "pooling.h"
#include "sharing/sums.h"

typedef struct {
    PyObject_HEAD
    packing_plan plan;
    int found;
    PyObject *kept; /* The arrays that the plan points into. */
} Plan;

/* (shape, pointers, indices) */
static int as_matrix(PyObject *given, compressed_rows *matrix) {
    PyObject *shape, *indices;
    if (!PyArg_ParseTuple(given, "OO&O", &shape, as_int32s, &matrix->pointers, &indices) ||
        !PyArg_ParseTuple(shape, "LL|L", &matrix->shape[0], &matrix->shape[1], &matrix->shape[2]) ||
        !as_columns(indices, matrix->indices, MOST_MODES - 1))
        return 0;
    matrix->order = (int)PyTuple_GET_SIZE(shape);
    matrix->nonzeros = matrix->pointers[matrix->shape[0]];
    return 1;
}

static PyObject *create(PyTypeObject *type, PyObject *given, PyObject *keywords) {
    Plan *self = (Plan *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->kept = Py_NewRef(given);
    packing_plan *plan = &self->plan;
    int32_t *near_orders[MOST_PARTS] = {0}, *fewest_slots[MOST_PARTS] = {0};
    const char *layout;
    Py_ssize_t layout_bytes;
    PyObject *orders, *trials;
    if (!PyArg_ParseTuple(given, "O&O&y#OOO&d", as_team, &plan->team, as_matrix, &plan->matrix, &layout, &layout_bytes, &orders,
                          &trials, as_int32s, &plan->numbers, &plan->most_bytes) ||
        !as_columns(orders, near_orders, MOST_PARTS) || !as_columns(trials, fewest_slots, MOST_PARTS))
        return Py_DECREF(self), NULL;
    memcpy(&plan->layout, layout, least(layout_bytes, sizeof plan->layout));
    for (int n = 0; n < MOST_PARTS; n++) {
        plan->parts[n].near_order = near_orders[n];
        plan->parts[n].fewest_slots = fewest_slots[n];
    }
    Py_BEGIN_ALLOW_THREADS
    self->found = plan_packing(plan);
    Py_END_ALLOW_THREADS
    if (self->found & NO_MEMORY) return Py_DECREF(self), PyErr_NoMemory();
    return (PyObject *)self;
}

static void destroy(Plan *self) {
    discard_plan(&self->plan);
    Py_XDECREF(self->kept);
    Py_TYPE(self)->tp_free(self);
}

/* Puts a new reference into a tuple. If either is missing, so is the result. */
static PyObject *with_item(PyObject *tuple, int place, PyObject *item) {
    if (tuple && item) return PyTuple_SET_ITEM(tuple, place, item), tuple;
    Py_XDECREF(tuple);
    Py_XDECREF(item);
    return NULL;
}

static PyObject *outcome(Plan *self, PyObject *unused) {
    const packing_plan *plan = &self->plan;
    return Py_BuildValue("id(iiL)N", self->found, plan->bytes, plan->excess_part, plan->excess_level, (long long)plan->excess,
                         PyBool_FromLong(keeps_order(plan)));
}

static PyObject *sizes(Plan *self, PyObject *unused) {
    PyObject *parts = PyTuple_New(self->plan.layout.part_count);
    for (int p = 0; p < self->plan.layout.part_count; p++) {
        const packed_part *part = &self->plan.parts[p];
        PyObject *positions = PyTuple_New(part->layout->depth), *extents = PyTuple_New(part->layout->depth);
        for (int n = 0; n < part->layout->depth; n++) {
            positions = with_item(positions, n, PyLong_FromLongLong(part->levels[n].size));
            extents = with_item(extents, n, PyLong_FromLongLong(part->levels[n].extent));
        }
        parts = with_item(parts, p, Py_BuildValue("LNN", (long long)part->count, positions, extents));
    }
    return parts;
}

static PyObject *arrays(Plan *self, PyObject *unused) {
    planned_array planned[MOST_ARRAYS];
    const int count = self->found ? 0 : list_arrays(&self->plan, planned);
    PyObject *all = PyTuple_New(count);
    for (const planned_array *each = planned; each < planned + count; each++)
        all = with_item(all, (int)(each - planned),
                        Py_BuildValue("iiiiL", each->part, each->role, each->level, each->item_bytes, (long long)each->length));
    return all;
}

static PyObject *fill(Plan *self, PyObject *given) {
    PyObject *memory;
    void *values, *address;
    int32_t *entries;
    if (!PyArg_ParseTuple(given, "O!O&O&", &PyList_Type, &memory, as_address, &values, as_int32s, &entries)) return NULL;
    planned_array planned[MOST_ARRAYS];
    if (self->found || PyList_GET_SIZE(memory) != list_arrays(&self->plan, planned))
        return PyErr_Format(PyExc_ValueError, "these are not the plan's arrays");
    for (int n = 0; n < PyList_GET_SIZE(memory); n++) {
        if (!as_address(PyList_GET_ITEM(memory, n), &address)) return NULL;
        give_memory(&planned[n], address);
    }
    int found;
    Py_BEGIN_ALLOW_THREADS
    found = fill_packing(&self->plan, values, entries);
    Py_END_ALLOW_THREADS
    return findings(found);
}

static PyMethodDef methods[] = {
    {"outcome", (PyCFunction)outcome, METH_NOARGS, "What the count found, the bytes, any excess, and if the order is kept."},
    {"sizes", (PyCFunction)sizes, METH_NOARGS, "Each part's rows, and its levels' positions and extents."},
    {"arrays", (PyCFunction)arrays, METH_NOARGS, "Each array's part, role, level, bytes of an item, and length."},
    {"fill", (PyCFunction)fill, METH_VARARGS, "Fill these arrays, which have room for their slack."},
    {NULL},
};

static PyTypeObject PlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "waco_kernels.packing._packer.Plan",
    .tp_basicsize = sizeof(Plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_methods = methods,
    .tp_new = create,
    .tp_dealloc = (destructor)destroy,
};

typedef struct {
    task_team team;
    void *to, *from;
    int32_t *origins; /* With none, the values are copied as they are. */
    int bytes;
    int64_t length;
} gathering;

static int gather_share(void *context, int task) {
    const gathering *work = context;
    const int64_t begin = work->length * task / work->team.tasks, end = work->length * (task + 1) / work->team.tasks;
    expect_writes(work->to, begin, end, work->bytes);
    if (work->origins) gather_values(work->to, work->from, work->bytes, work->origins, begin, end);
    else memcpy((char *)work->to + begin * work->bytes, (char *)work->from + begin * work->bytes, (end - begin) * work->bytes);
    return 0;
}

static PyObject *gather(PyObject *module, PyObject *given) {
    gathering work;
    PyArrayObject *to, *from;
    if (!PyArg_ParseTuple(given, "O&O!O!O&", as_team, &work.team, &PyArray_Type, &to, &PyArray_Type, &from, as_int32s, &work.origins) ||
        !as_address((PyObject *)to, &work.to) || !as_address((PyObject *)from, &work.from))
        return NULL;
    work.bytes = (int)PyArray_ITEMSIZE(to);
    work.length = PyArray_DIM(to, 0);
    if (work.origins && !PyArray_DIM(from, 0)) work.from = NULL;
    Py_BEGIN_ALLOW_THREADS
    each_task(&work.team, gather_share, &work, work.length / 4);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject *near(PyObject *module, PyObject *given) {
    task_team team;
    compressed_rows matrix;
    long long memory;
    int32_t *order;
    if (!PyArg_ParseTuple(given, "O&O&LO&", as_team, &team, as_matrix, &matrix, &memory, as_int32s, &order)) return NULL;
    int found;
    Py_BEGIN_ALLOW_THREADS
    found = find_near_order(&team, &matrix, memory, order);
    Py_END_ALLOW_THREADS
    return findings(found);
}

/* (columns, pointers, rows, keys) */
static int as_pieces(PyObject *given, diagonal_pieces *part) {
    PyObject *pointers, *keys;
    if (given == Py_None) return 1;
    if (!PyArg_ParseTuple(given, "LO!O&O!", &part->columns, &PyArray_Type, &pointers, as_int32s, &part->rows, &PyArray_Type, &keys))
        return 0;
    part->slices = PyArray_DIM((PyArrayObject *)pointers, 0) - 1;
    part->keys.bytes = (int)PyArray_ITEMSIZE((PyArrayObject *)keys);
    return as_int32s(pointers, (void **)&part->pointers) && as_address(keys, (void **)&part->keys.start);
}

static PyObject *pool(PyObject *module, PyObject *given) {
    pooling work;
    diagonal_pieces part = {0};
    PyArrayObject *values;
    if (!PyArg_ParseTuple(given, "O!LO&O&O&", &PyArray_Type, &values, &work.run, as_address, &work.pool, as_int32s, &work.places,
                          as_pieces, &part) ||
        !as_address((PyObject *)values, (void **)&work.values))
        return NULL;
    work.runs = PyArray_DIM(values, 0) / work.run;
    work.value_bytes = PyArray_ITEMSIZE(values);
    int64_t length;
    Py_BEGIN_ALLOW_THREADS
    length = part.pointers ? pool_mirrored(&work, &part) : pool_repeats(&work);
    Py_END_ALLOW_THREADS
    return length < 0 ? PyErr_NoMemory() : PyLong_FromLongLong(length);
}

static PyObject *code(PyObject *module, PyObject *given) {
    PyArrayObject *array;
    void *values, *table, *codes;
    if (!PyArg_ParseTuple(given, "O!O&O&", &PyArray_Type, &array, as_address, &table, as_address, &codes) || !as_address((PyObject *)array, &values))
        return NULL;
    const int64_t count = PyArray_DIM(array, 0), size = PyArray_ITEMSIZE(array);
    int64_t distinct;
    Py_BEGIN_ALLOW_THREADS
    distinct = code_values(values, count, size, table, codes);
    Py_END_ALLOW_THREADS
    return PyLong_FromLongLong(distinct);
}

static PyObject *share(PyObject *module, PyObject *given) {
    shared_sums work = {0};
    PyArrayObject *pointers, *coordinates;
    if (!PyArg_ParseTuple(given, "O&O!O!O&LLLL", as_team, &work.team, &PyArray_Type, &pointers, &PyArray_Type, &coordinates, as_address,
                          &work.values, &work.columns, &work.run, &work.value_bytes, &work.term_bytes) ||
        !as_int32s((PyObject *)pointers, (void **)&work.pointers) || !as_address((PyObject *)coordinates, (void **)&work.coordinates.start))
        return NULL;
    work.rows = PyArray_DIM(pointers, 0) - 1;
    work.coordinates.bytes = (int)PyArray_ITEMSIZE(coordinates);
    int found;
    Py_BEGIN_ALLOW_THREADS
    found = share_sums(&work);
    Py_END_ALLOW_THREADS
    PyObject *arrays = found ? NULL : PyTuple_New(SUM_ARRAYS);
    for (int n = 0; n < SUM_ARRAYS; n++) {
        if (arrays) arrays = with_item(arrays, n, PyBytes_FromStringAndSize(work.arrays[n].start, work.arrays[n].count * sum_item_bytes(&work, n)));
        free(work.arrays[n].start);
    }
    if (found) return found & NO_MEMORY ? PyErr_NoMemory() : Py_NewRef(Py_None);
    return Py_BuildValue("LN", (long long)work.room, arrays);
}

static PyMethodDef functions[] = {
    {"code", code, METH_VARARGS, "Number the values in a table, and return how many are distinct."},
    {"share", share, METH_VARARGS, "The room that the sums of compressed rows take, and their arrays. None if a row is too long."},
    {"pool", pool, METH_VARARGS, "Give each run of values a place in a pool, and return the pool's length."},
    {"gather", gather, METH_VARARGS, "Take each stored value from its origin."},
    {"near", near, METH_VARARGS, "Order the rows so that each shares many columns with those before it."},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_packer", NULL, -1, functions};

PyMODINIT_FUNC PyInit__packer(void) {
    import_array();
    PyObject *module = import_team() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddType(module, &PlanType) || PyModule_AddIntMacro(module, TOO_MANY) ||
                   PyModule_AddIntMacro(module, TOO_NARROW) || PyModule_AddIntMacro(module, MOST_LEVELS) ||
                   PyModule_AddIntMacro(module, MOST_CODES)))
        Py_CLEAR(module);
    return module;
}
