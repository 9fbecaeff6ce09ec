/* The distinct sites of each WACONet layer, and the regions that stand for a large pattern.
 *
 * A matrix is handled as a tensor whose first coordinate is always zero. */
#include "pattern.h"

enum { AXES = 3, MOST_TAPS = 125, MOST_LINES = 25 };
enum { DONE = 0, TOO_MANY = 1, NO_MEMORY = 2 };

typedef struct {
    int32_t at[AXES];
    int32_t identity; /* from 1; sites of equal identity have equal features */
} Site;

static inline int compare(const Site *site, int64_t first, int64_t second, int64_t third) {
    if (site->at[0] != first) return site->at[0] < first ? -1 : 1;
    if (site->at[1] != second) return site->at[1] < second ? -1 : 1;
    return (site->at[2] > third) - (site->at[2] < third);
}

static inline Site halved(Site site, int axis) {
    site.at[axis] >>= 1;
    return site;
}

static inline int same_prefix(const Site *site, const Site *leader, int axis, int32_t coordinate) {
    for (int outer = 0; outer < axis; outer++)
        if (site->at[outer] != leader->at[outer]) return 0;
    return site->at[axis] == coordinate;
}

/* Halving one axis joins an even run with the odd run after it, so a merge keeps the order. */
static int64_t halve(const Site *sites, int64_t count, int axis, Site *out) {
    int64_t written = 0;
    for (int64_t start = 0, end; start < count; start = end) {
        const Site *leader = sites + start;
        int64_t middle = start;
        while (middle < count && same_prefix(sites + middle, leader, axis, leader->at[axis] & ~1)) middle++;
        end = middle;
        while (end < count && same_prefix(sites + end, leader, axis, leader->at[axis] | 1)) end++;
        int64_t left = start, right = middle;
        while (left < middle && right < end) {
            Site even = halved(sites[left], axis), odd = halved(sites[right], axis);
            int sign = compare(&even, odd.at[0], odd.at[1], odd.at[2]);
            out[written++] = sign <= 0 ? even : odd;
            left += sign <= 0;
            right += sign >= 0;
        }
        while (left < middle) out[written++] = halved(sites[left++], axis);
        while (right < end) out[written++] = halved(sites[right++], axis);
    }
    return written;
}

typedef struct {
    int32_t *rows;   /* taps identities for each distinct site; 0 where no input is active */
    int32_t *counts; /* how often each occurs */
    int32_t *slots;  /* an open-addressed hash table of identities */
    int64_t slot_count, size, room;
    int taps;
} Table;

/* The identity of a neighbourhood, or 0 if it is new and the table is full. */
static inline int32_t identify(Table *table, const int32_t *row, uint64_t hash) {
    size_t bytes = (size_t)table->taps * sizeof *row;
    for (uint64_t probe = hash >> 32;; probe++) {
        int32_t *slot = table->slots + (probe & (table->slot_count - 1));
        if (!*slot) {
            if (table->size == table->room) return 0;
            memcpy(table->rows + table->size * table->taps, row, bytes);
            table->counts[table->size] = 1;
            return *slot = (int32_t)++table->size;
        }
        if (!memcmp(table->rows + (int64_t)(*slot - 1) * table->taps, row, bytes)) {
            table->counts[*slot - 1]++;
            return *slot;
        }
    }
}

/* Taps are numbered as MinkowskiEngine's are: the first coordinate varies fastest. Both lists are
 * sorted, so each line of the kernel has a cursor that only moves forwards. */
static int convolve(const Site *inputs, int64_t input_count, Site *outputs, int64_t output_count, int order,
                    int kernel, int stride, Table *table) {
    const int radius = kernel / 2, depth = order == AXES ? kernel : 1, lines = depth * kernel;
    int64_t cursors[MOST_LINES] = {0};
    int32_t row[MOST_TAPS];
    for (Site *site = outputs; site < outputs + output_count; site++) {
        const int64_t third = (int64_t)site->at[2] * stride - radius;
        uint64_t hash = 0;
        memset(row, 0, (size_t)table->taps * sizeof *row);
        for (int line = 0, middle = 0; middle < kernel; middle++)
            for (int outer = 0; outer < depth; outer++, line++) {
                const int64_t first = (int64_t)site->at[0] * stride + outer - depth / 2;
                const int64_t second = (int64_t)site->at[1] * stride + middle - radius;
                int64_t next = cursors[line];
                while (next < input_count && compare(inputs + next, first, second, third) < 0) next++;
                cursors[line] = next;
                for (; next < input_count && compare(inputs + next, first, second, third + kernel) < 0; next++) {
                    const int64_t tap = line + lines * (inputs[next].at[2] - third);
                    row[tap] = inputs[next].identity;
                    hash = ((hash ^ hash >> 29) + ((uint64_t)row[tap] << 7) + tap) * 0x9E3779B97F4A7C15u;
                }
            }
        if (!(site->identity = identify(table, row, hash))) return TOO_MANY;
    }
    return DONE;
}

/* Fills rows and counts layer after layer, and sizes with each layer's number of distinct sites. */
static int tabulate(const int32_t *coordinates, int64_t count, int order, int first_kernel,
                    int64_t layers, int64_t room, int32_t *rows, int32_t *counts, int64_t *sizes) {
    Table table = {.rows = rows, .counts = counts, .slot_count = 2, .room = room};
    while (table.slot_count < 2 * smaller(room, count)) table.slot_count *= 2;
    table.slots = malloc(table.slot_count * sizeof *table.slots);
    Site *memory = calloc(3 * count + 1, sizeof *memory);
    int status = memory && table.slots ? DONE : NO_MEMORY;
    Site *inputs = memory, *outputs = memory + count, *spare = outputs + count, *swap;
    for (int64_t site = 0; status == DONE && site < count; site++) {
        for (int axis = 0; axis < order; axis++) inputs[site].at[AXES - order + axis] = coordinates[axis * count + site];
        inputs[site].identity = 1;
    }
    for (int layer = 0; status == DONE && layer < layers; layer++) {
        const int kernel = layer ? 3 : first_kernel;
        int64_t output_count = count;
        memcpy(outputs, inputs, count * sizeof *inputs);
        for (int axis = AXES - 1; layer && axis >= AXES - order; axis--) {
            output_count = halve(outputs, output_count, axis, spare);
            swap = outputs, outputs = spare, spare = swap;
        }
        table.taps = kernel * kernel * (order == AXES ? kernel : 1);
        table.size = 0;
        while (table.slot_count >= 4 * larger(output_count, 1)) table.slot_count /= 2;
        memset(table.slots, 0, table.slot_count * sizeof *table.slots);
        status = convolve(inputs, count, outputs, output_count, order, kernel, layer ? 2 : 1, &table);
        sizes[layer] = table.size;
        table.rows += table.size * table.taps;
        table.counts += table.size;
        table.room -= table.size;
        swap = inputs, inputs = outputs, outputs = swap;
        count = output_count;
    }
    free(memory);
    free(table.slots);
    return status;
}

typedef struct {
    Pattern pattern;
    int64_t anchor, anchor_row, shift, most, found;
    int32_t *places;
} Box;

/* Lists the box's nonzeros among [start, end), which agree on the axes before `axis`; 0 if too many. */
static int gather(Box *box, const int32_t *axis, int is_last, int64_t start, int64_t end) {
    const int64_t low = (int64_t)axis[box->anchor] >> box->shift << box->shift;
    start = lower_bound(axis, start, end, low);
    end = lower_bound(axis, start, end, low + ((int64_t)1 << box->shift));
    if (is_last) {
        if (box->found + end - start > box->most) return 0;
        while (start < end) box->places[box->found++] = (int32_t)start++;
        return 1;
    }
    for (int64_t next; start < end; start = next) {
        next = lower_bound(axis, start, end, (int64_t)axis[start] + 1);
        if (!gather(box, box->pattern.last, 1, start, next)) return 0;
    }
    return 1;
}

static int gather_rows(Box *box) {
    const Pattern *pattern = &box->pattern;
    const int32_t *second = pattern->middle ? pattern->middle : pattern->last;
    int64_t row = box->anchor_row >> box->shift << box->shift;
    const int64_t end = pattern->pointers[smaller(row + ((int64_t)1 << box->shift), pattern->rows)];
    box->found = 0;
    for (int64_t start = pattern->pointers[row]; start < end; start = pattern->pointers[row + 1]) {
        row = row_of(pattern, start, row);
        if (!gather(box, second, !pattern->middle, start, pattern->pointers[row + 1])) return 0;
    }
    return 1;
}

static PyObject *region(PyObject *module, PyObject *arguments) {
    Box box = {0};
    long long anchor;
    PyObject *places;
    if (!PyArg_ParseTuple(arguments, "O&LO", to_pattern, &box.pattern, &anchor, &places)) return NULL;
    if (!(box.places = array_data(places, NPY_INT32, 1))) return NULL;
    if (anchor < 0 || anchor >= box.pattern.nonzeros) return PyErr_Format(PyExc_ValueError, "no such nonzero");
    box.anchor = anchor, box.anchor_row = row_of(&box.pattern, anchor, 0);
    box.most = PyArray_SIZE((PyArrayObject *)places);
    Py_BEGIN_ALLOW_THREADS
    do box.shift++;
    while (box.shift < 32 && gather_rows(&box));
    box.shift--;
    gather_rows(&box);
    Py_END_ALLOW_THREADS
    return PyLong_FromLongLong(box.found);
}

static PyObject *tables(PyObject *module, PyObject *arguments) {
    PyObject *given[4];
    int order, kernel, status;
    if (!PyArg_ParseTuple(arguments, "OiiOOO", given, &order, &kernel, given + 1, given + 2, given + 3)) return NULL;
    if (order < 2 || order > AXES || kernel < 1 || kernel > 5)
        return PyErr_Format(PyExc_ValueError, "WACONet has 2 or 3 axes, and a first kernel of at most 5");
    const int32_t *coordinates = array_data(given[0], NPY_INT32, 0);
    int32_t *counts = array_data(given[2], NPY_INT32, 0);
    int64_t *sizes = array_data(given[3], NPY_INT64, 0);
    if (!coordinates || !counts || !sizes) return NULL;
    const int64_t count = PyArray_SIZE((PyArrayObject *)given[0]) / order, room = PyArray_SIZE((PyArrayObject *)given[2]);
    const int64_t layers = PyArray_SIZE((PyArrayObject *)given[3]), side = layers > 1 ? larger(kernel, 3) : kernel;
    int32_t *rows = array_data(given[1], NPY_INT32, room * side * side * (order == AXES ? side : 1));
    if (!rows) return NULL;
    Py_BEGIN_ALLOW_THREADS
    status = tabulate(coordinates, count, order, kernel, layers, room, rows, counts, sizes);
    Py_END_ALLOW_THREADS
    return status == NO_MEMORY ? PyErr_NoMemory() : PyBool_FromLong(status == DONE);
}

static PyMethodDef methods[] = {
    {"tables", tables, METH_VARARGS, NULL}, {"region", region, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_sites", NULL, -1, methods};

PyMODINIT_FUNC PyInit__sites(void) {
    import_array();
    return PyModule_Create(&module);
}
