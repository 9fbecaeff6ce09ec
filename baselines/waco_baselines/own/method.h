/* What a method in C or C++ may define. A method's file needs no #include of this, but a library does. */
#ifndef WACO_METHOD_H
#define WACO_METHOD_H
#include <stdint.h>

#ifndef WACO_FLOAT64
#define WACO_FLOAT64 0
#endif
#if WACO_FLOAT64
typedef double real;
#else
typedef float real;
#endif

/* A library is built once for every width. Its code for float64 is the source again, with -DWACO_FLOAT64=1. */
#if WACO_FLOAT64 && !defined(WACO_WIDTH)
#define waco_setup waco_setup_f64
#define waco_teardown waco_teardown_f64
#define waco_spmv waco_spmv_f64
#define waco_spmm waco_spmm_f64
#define waco_sddmm waco_sddmm_f64
#define waco_mttkrp waco_mttkrp_f64
#define waco_sptrsv waco_sptrsv_f64
#define waco_spgemm waco_spgemm_f64
#endif

/* CSR, sorted and with no repeats. A tensor's slices are its rows, and `layers` holds its third indices. */
typedef struct {
    int64_t shape[3];
    int64_t nnz;
    int32_t width, threads;
    const int32_t *pointers, *columns, *layers;
    const real *values;
    void *state;
} waco_sparse;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
int waco_setup(waco_sparse *A);
void waco_teardown(waco_sparse *A);
void waco_spmv(const waco_sparse *A, const real *x, real *y);
void waco_spmm(const waco_sparse *A, const real *B, real *C);
void waco_sddmm(const waco_sparse *A, const real *B, const real *C, real *values);
void waco_mttkrp(const waco_sparse *A, const real *B, const real *C, real *D);
void waco_sptrsv(const waco_sparse *L, const real *b, real *x);
/* Sets the pointers, columns and values of C to arrays from malloc, which the caller frees. */
void waco_spgemm(const waco_sparse *A, const waco_sparse *B, waco_sparse *C);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
