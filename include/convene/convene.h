// libconvene: builds patterns, and runs them on a convene daemon.
//
//     cc app.c $(pkg-config --cflags --libs convene)
//
// Text is UTF-8 and ends with a NUL. Values go in and come out as JSON text, for any JSON library to handle.
// Every function copies what it keeps of its arguments, and a zeroed options struct, or NULL in its place,
// means the defaults. The library never aborts, prints or replaces the allocator.
#ifndef CONVENE_CONVENE_H
#define CONVENE_CONVENE_H

#include <convene/client.h>
#include <convene/pattern.h>

#endif
