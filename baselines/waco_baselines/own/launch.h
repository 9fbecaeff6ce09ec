/* The launcher's way in, so that a user's method pays the call overhead of every other. */
#include <stdint.h>

#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("default"))) int waco_launch(const int64_t *arguments, void *const *operands, int phase,
                                                       int thread, int team) {
    typedef void one_input(const void *, const void *, void *);
    typedef void two_inputs(const void *, const void *, const void *, void *);
    const void *A = (const void *)arguments[1];
    (void)phase, (void)thread, (void)team;
    if (arguments[2] == 1)
        ((one_input *)arguments[0])(A, operands[0], operands[1]);
    else
        ((two_inputs *)arguments[0])(A, operands[0], operands[1], operands[2]);
    return 0;
}
