#ifndef SHAPES_H
#define SHAPES_H
#include <stddef.h>

typedef struct Wave { int n; double data[1]; } Wave;
struct label { int length; char text[]; };
struct row { long n; float cells[]; };
struct packet { int size; char bytes[]; }; /* memshift: keep */

Wave *wave_new(int n);
float solve(int n);
#endif
