/* Runs one kernel under an emulator: `run_foreign KERNEL.so < IMAGE > IMAGE`.

   An image is 64-bit words: the number of phases, of arguments and of operands, then for each of those a
   value and whether it is an offset into the image, and then the arrays. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

static _Alignas(64) int64_t image[1 << 21];

int main(int count, char **words) {
    size_t bytes = fread(image, 1, sizeof image, stdin);
    int (*kernel)(int64_t *, void *, int, int, int) = dlsym(dlopen(words[1], RTLD_NOW), "waco_kernel");
    int64_t values[256];
    for (int n = 0; n < image[1] + image[2]; n++)
        values[n] = image[3 + 2 * n] + (image[4 + 2 * n] ? (int64_t)image : 0);
    int redo = 0;
    for (int phase = 0; phase < image[0]; phase++) redo |= kernel(values, values + image[1], phase, 0, 1);
    fwrite(image, 1, bytes, stdout);
    return redo;
}
