/* A pattern in compressed rows, as Python hands it over, and searches in it. */
#pragma once
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>
#include <stdint.h>

typedef struct {
    int64_t rows, nonzeros;
    const int32_t *pointers, *middle, *last; /* A matrix has no middle. */
} Pattern;

/* The data of a contiguous array of at least `least` elements, or NULL with an exception set. */
static void *array_data(PyObject *object, int type, int64_t least) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (PyArray_Check(object) && PyArray_EquivTypenums(PyArray_TYPE(array), type) && PyArray_ISCARRAY_RO(array) &&
        PyArray_SIZE(array) >= least)
        return PyArray_DATA(array);
    PyErr_SetString(PyExc_ValueError, "an array has the wrong type, layout or length");
    return NULL;
}

/* A converter for PyArg_ParseTuple, from (pointers, *indices). */
static inline int to_pattern(PyObject *arrays, void *address) {
    Pattern *pattern = address;
    PyObject *pointers, *second, *third = NULL;
    if (!PyArg_ParseTuple(arrays, "OO|O", &pointers, &second, &third)) return 0;
    if (!(pattern->pointers = array_data(pointers, NPY_INT32, 1))) return 0;
    pattern->rows = PyArray_SIZE((PyArrayObject *)pointers) - 1;
    pattern->nonzeros = pattern->pointers[pattern->rows];
    pattern->middle = NULL;
    if (third && !(pattern->middle = array_data(second, NPY_INT32, pattern->nonzeros))) return 0;
    return (pattern->last = array_data(third ? third : second, NPY_INT32, pattern->nonzeros)) != NULL;
}

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* The first place in [start, end) that holds at least `value`. It gallops, because most runs are short. */
static inline int64_t lower_bound(const int32_t *values, int64_t start, int64_t end, int64_t value) {
    int64_t step = 1;
    while (start + step < end && values[start + step] < value) start += step, step *= 2;
    if (start + step < end) end = start + step;
    while (start < end) {
        int64_t middle = start + (end - start) / 2;
        if (values[middle] < value) start = middle + 1;
        else end = middle;
    }
    return start;
}

/* The row that holds a nonzero, which is `row` or a later one. */
static inline int64_t row_of(const Pattern *pattern, int64_t nonzero, int64_t row) {
    row += pattern->pointers[row + 1] <= nonzero;
    if (pattern->pointers[row + 1] > nonzero) return row;
    return lower_bound(pattern->pointers, row + 1, pattern->rows, nonzero + 1) - 1;
}
