/* The call path of every kernel: check the usual call's arguments, release the GIL, start the team.
   Any other call goes to a Python function, which converts its arguments or explains what is wrong. */
#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <stddef.h>

#include "host_team.h"
#include "pages.h"

enum { MOST_OPERANDS = 32, LINE = 64, COUNTER_BYTES = 384 };

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    job work;
    int type, count;        /* `count` includes the output. */
    int usual_threads;      /* An OpenMP limit below this was lowered by the host, and binds the call. */
    const int64_t *shapes;  /* For each array, its rank and then its sides. */
    Py_ssize_t scratch_bytes;
    void *spare_scratch;    /* Taken and returned under the GIL, so concurrent calls never share it. */
    PyObject *convert, *redo, *kept;
} Launcher;

static int fits(PyObject *object, int type, const int64_t *shape) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || PyArray_TYPE(array) != type || !PyArray_ISCARRAY_RO(array)) return 0;
    if (PyArray_NDIM(array) != shape[0]) return 0;
    for (int side = 0; side < shape[0]; side++)
        if (PyArray_DIM(array, side) != shape[side + 1]) return 0;
    return 1;
}

/* Panels are read at random. On huge pages they miss the TLB less, and spread evenly over the cache. */
static void *allocate_scratch(size_t bytes) { return allocate_pages(bytes, HUGE_PAGE / 8, 1); }

/* A new array that starts on a cache line, unless it is too small for that to matter. */
static PyObject *allocate_output(int type, const int64_t *shape) {
    npy_intp sides[NPY_MAXDIMS], bytes = type == NPY_FLOAT ? 4 : 8;
    for (int side = 0; side < shape[0]; side++)
        if (__builtin_mul_overflow(bytes, sides[side] = shape[side + 1], &bytes)) return PyErr_NoMemory();
    if (bytes < 16 * LINE) return PyArray_SimpleNew(shape[0], sides, type);
    bytes += LINE;
    PyObject *raw = PyArray_SimpleNew(1, &bytes, NPY_UINT8);
    if (!raw) return NULL;
    char *start = PyArray_DATA((PyArrayObject *)raw);
    PyObject *output = PyArray_SimpleNewFromData(shape[0], sides, type, start + -(uintptr_t)start % LINE);
    if (!output) Py_DECREF(raw);
    else if (PyArray_SetBaseObject((PyArrayObject *)output, raw)) Py_CLEAR(output);
    return output;
}

/* What threadpoolctl and torch.set_num_threads change. */
static int openmp_limit(void) {
#ifdef _OPENMP
    const int asked = omp_get_max_threads(), most = omp_get_thread_limit();
    return asked < most ? asked : most;
#else
    return MOST_THREADS;
#endif
}

static PyObject *out_keyword;

static PyObject *launch(PyObject *object, PyObject *const *given, size_t flagged, PyObject *keywords) {
    Launcher *self = (Launcher *)object;
    const int last = self->count - 1;
    void *operands[MOST_OPERANDS + 1];
    size_t bytes[MOST_OPERANDS];
    union { float single; double wide; } scalars[MOST_OPERANDS];

    if (PyVectorcall_NARGS(flagged) != last) goto unusual;
    if (keywords && (PyTuple_GET_SIZE(keywords) != 1 || PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "out")))
        goto unusual;
    const int64_t *shape = self->shapes;
    for (int n = 0; n <= last; shape += shape[0] + 1, n++) {
        if (n == last && (!keywords || given[last] == Py_None)) {
            PyObject *completed[MOST_OPERANDS];
            for (int m = 0; m < last; m++) completed[m] = given[m];
            if (!(completed[last] = allocate_output(self->type, shape))) return NULL;
            PyObject *result = launch(object, completed, last, out_keyword);
            Py_DECREF(completed[last]);
            return result;
        }
        /* NumPy's float64 is a subclass of float, but unlike a Python float it widens a float32 product. */
        if (shape[0] == 0 && n < last && (self->type == NPY_FLOAT ? PyFloat_CheckExact(given[n]) : PyFloat_Check(given[n]))) {
            if (self->type == NPY_FLOAT) scalars[n].single = (float)PyFloat_AS_DOUBLE(given[n]);
            else scalars[n].wide = PyFloat_AS_DOUBLE(given[n]);
            operands[n] = &scalars[n];
            bytes[n] = 0;
            continue;
        }
        if (!fits(given[n], self->type, shape)) goto unusual;
        operands[n] = PyArray_DATA((PyArrayObject *)given[n]);
        bytes[n] = self->type == NPY_FLOAT ? 4 : 8;
        for (int side = 1; side <= shape[0]; side++) bytes[n] *= shape[side];
    }
    if (!PyArray_ISWRITEABLE((PyArrayObject *)given[last])) goto unusual;
    const uintptr_t out = (uintptr_t)operands[last];
    for (int n = 0; n < last; n++) {
        const uintptr_t in = (uintptr_t)operands[n];
        if (bytes[n] && bytes[last] && in < out + bytes[last] && out < in + bytes[n]) goto unusual;
    }

    void *scratch = self->spare_scratch;
    self->spare_scratch = NULL;
    if (self->scratch_bytes) {
        if (!scratch && !(scratch = allocate_scratch(self->scratch_bytes))) return PyErr_NoMemory();
        memset(scratch, 0, COUNTER_BYTES);
    }
    operands[last + 1] = scratch;
    job work = self->work;
    work.operands = operands;
    if (work.threads > 1 && self->usual_threads) {
        const int limit = openmp_limit();
        if (limit < self->usual_threads && limit < work.threads) work.threads = limit;
    }
    int flags;
    Py_BEGIN_ALLOW_THREADS
    flags = run_beside_host(&work);
    Py_END_ALLOW_THREADS
    free(self->spare_scratch);
    self->spare_scratch = scratch;

    if (flags) return PyObject_Vectorcall(self->redo, given, flagged, keywords);
    return Py_NewRef(given[last]);

unusual:;
    PyObject *bound = PyMethod_New(self->convert, object);
    PyObject *result = bound ? PyObject_Vectorcall(bound, given, flagged, keywords) : NULL;
    Py_XDECREF(bound);
    return result;
}

static PyObject *create(PyTypeObject *type, PyObject *given, PyObject *keywords) {
    unsigned long long function, arguments, shapes;
    int threads, phases, element, count, openmp = 1;
    Py_ssize_t scratch_bytes;
    PyObject *convert, *redo, *kept;
    if (!PyArg_ParseTuple(given, "KKKiiiinOOO|p", &function, &arguments, &shapes, &count, &element, &threads,
                          &phases, &scratch_bytes, &convert, &redo, &kept, &openmp))
        return NULL;
    if (count < 1 || count > MOST_OPERANDS || threads < 1 || threads > MOST_THREADS)
        return PyErr_Format(PyExc_ValueError, "too many operands or threads");
    Launcher *self = (Launcher *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->vectorcall = launch;
    self->work = (job){(kernel_function)(uintptr_t)function, (const int64_t *)(uintptr_t)arguments, NULL, phases, threads, openmp};
    self->type = element;
    self->count = count;
    self->shapes = (const int64_t *)(uintptr_t)shapes;
    self->scratch_bytes = scratch_bytes && scratch_bytes < COUNTER_BYTES ? COUNTER_BYTES : scratch_bytes;
    self->convert = Py_NewRef(convert);
    self->redo = Py_NewRef(redo);
    self->kept = Py_NewRef(kept);
    return (PyObject *)self;
}

static PyObject *as_guest(Launcher *original, PyObject *given) {
    int openmp, usual_threads;
    PyObject *convert, *redo;
    if (!PyArg_ParseTuple(given, "piOO", &openmp, &usual_threads, &convert, &redo)) return NULL;
    Launcher *self = (Launcher *)Py_TYPE(original)->tp_alloc(Py_TYPE(original), 0);
    if (!self) return NULL;
    self->vectorcall = launch;
    self->work = original->work;
    self->work.openmp = openmp;
    self->usual_threads = usual_threads;
    self->type = original->type;
    self->count = original->count;
    self->shapes = original->shapes;
    self->scratch_bytes = original->scratch_bytes;
    self->convert = Py_NewRef(convert == Py_None ? original->convert : convert);
    self->redo = Py_NewRef(redo == Py_None ? original->redo : redo);
    self->kept = Py_NewRef(original->kept);
    return (PyObject *)self;
}

static PyMethodDef methods[] = {
    {"as_guest", (PyCFunction)as_guest, METH_VARARGS, "The same kernel and arrays, under a host's rules."},
    {NULL},
};

static void destroy(Launcher *self) {
    free(self->spare_scratch);
    Py_DECREF(self->convert);
    Py_DECREF(self->redo);
    Py_DECREF(self->kept);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject LauncherType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "waco_kernels.runtime._launch.Launcher",
    .tp_basicsize = sizeof(Launcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Launcher, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_methods = methods,
    .tp_new = create,
    .tp_dealloc = (destructor)destroy,
};

static int report_team(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    return team;
}

static PyObject *team_size(PyObject *module, PyObject *given) {
    int threads, openmp = 1;
    if (!PyArg_ParseTuple(given, "i|p", &threads, &openmp)) return NULL;
    if (threads < 1 || threads > MOST_THREADS) return PyErr_Format(PyExc_ValueError, "bad number of threads");
    return PyLong_FromLong(run_beside_host(&(job){report_team, NULL, NULL, 1, threads, openmp}));
}

/* A byte of each line brings the line to the core, whatever the vector unit. */
static int read_share(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    const volatile char *bytes = operands[0];
    const int64_t lines = (arguments[0] + LINE - 1) / LINE, end = lines * (thread + 1) / team;
#pragma GCC unroll 8
    for (int64_t line = lines * thread / team; line < end; line++) bytes[LINE * line];
    return 0;
}

static PyObject *read_lines(PyObject *module, PyObject *given) {
    PyArrayObject *array;
    int threads, openmp;
    if (!PyArg_ParseTuple(given, "O!ip", &PyArray_Type, &array, &threads, &openmp)) return NULL;
    if (threads < 1 || threads > MOST_THREADS) return PyErr_Format(PyExc_ValueError, "bad number of threads");
    if (!PyArray_ISONESEGMENT(array)) return PyErr_Format(PyExc_ValueError, "the array has gaps");
    const int64_t bytes = PyArray_NBYTES(array);
    run_beside_host(&(job){read_share, &bytes, (void *[]){PyArray_DATA(array)}, 1, threads, openmp});
    Py_RETURN_NONE;
}

/* For the other extensions' passes over a matrix, which keep within the host's limit too. */
static int run_limited_tasks(int (*function)(void *, int), void *context, int tasks, int threads, int openmp) {
    const int limit = openmp_limit();
    void *operands[] = {&(task_list){function, context, tasks}};
    threads = threads < limit ? threads : limit;
    return run_beside_host(&(job){take_tasks, NULL, operands, 1, threads < MOST_THREADS ? threads : MOST_THREADS, openmp});
}

static PyObject *thread_limit(PyObject *module, PyObject *unused) { return PyLong_FromLong(openmp_limit()); }

static PyObject *vector_unit(PyObject *module, PyObject *unused) {
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
    if (HAS("avx2") && HAS("fma") && HAS("bmi2")) {
        int wide = HAS("avx512f") && HAS("avx512vl") && HAS("avx512bw") && HAS("avx512dq");
        return PyUnicode_FromString(wide ? "avx512" : "avx2");
    }
#elif defined(__aarch64__)
    return PyUnicode_FromString("neon");
#endif
    return PyUnicode_FromString("portable");
}

static PyMethodDef functions[] = {
    {"team_size", team_size, METH_VARARGS, "The threads that a request for this many obtains."},
    {"read_lines", read_lines, METH_VARARGS, "Has a team read each cache line of an array."},
    {"thread_limit", thread_limit, METH_NOARGS, "The most threads that OpenMP's settings now allow this thread."},
    {"vector_unit", vector_unit, METH_NOARGS, "The name of the widest vector unit of this CPU."},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_launch", NULL, -1, functions};

/* Whether this process is a fork that was made before the module was loaded, perhaps of a user of OpenMP. */
static int forked_earlier(void) {
    enum { FORKED_WITHOUT_EXEC = 0x40 };
    char line[512] = "";
    unsigned flags = 0;
    FILE *file = fopen("/proc/self/stat", "r");
    if (!file) return 0;
    const char *after_name = fread(line, 1, sizeof line - 1, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    if (after_name) sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    return (flags & FORKED_WITHOUT_EXEC) != 0;
}

PyMODINIT_FUNC PyInit__launch(void) {
    import_array();
    if (!(out_keyword = Py_BuildValue("(s)", "out"))) return NULL;
    pthread_atfork(NULL, NULL, reset_after_fork);
    if (forked_earlier()) reset_after_fork();
#ifdef _OPENMP
    const char *threading = "openmp";
#else
    const char *threading = "pthreads";
#endif
    PyObject *module = PyModule_Create(&definition);
    PyObject *runner = PyCapsule_New((void *)run_limited_tasks, "run_tasks", NULL);
    if (module && (PyModule_AddType(module, &LauncherType) || PyModule_AddStringConstant(module, "THREADING", threading) ||
                   PyModule_AddIntConstant(module, "COUNTER_BYTES", COUNTER_BYTES) ||
                   PyModule_AddObjectRef(module, "RUN_TASKS", runner)))
        Py_CLEAR(module);
    Py_XDECREF(runner);
    return module;
}
