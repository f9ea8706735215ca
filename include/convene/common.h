// What the client and the pattern builder share: errors and lists.
#ifndef CONVENE_COMMON_H
#define CONVENE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define CONVENE_API extern "C" __attribute__((visibility("default")))
#else
#define CONVENE_API __attribute__((visibility("default")))
#endif

// A list of texts that ends with NULL, in C: CONVENE_LIST("write", "review").
#define CONVENE_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

// In place of a number of milliseconds: no limit.
#define CONVENE_FOREVER ((int64_t)-1)

enum convene_error_kind {
    CONVENE_OK,
    CONVENE_NO_MEMORY,
    CONVENE_BAD_ARGUMENT, // nothing was sent
    CONVENE_UNREACHABLE,  // no connection, or no reply on it
    CONVENE_BAD_REPLY,    // what answered is not a convene daemon
    CONVENE_REFUSED,      // the daemon said no: see `status` and `code`
    CONVENE_ABANDONED,    // the client was freed first
};

// A function that can fail returns false or NULL, and fills in its last argument unless that is NULL.
// An error owns no memory. A run that fails is not an error here: it is a run with CONVENE_FAILED.
struct convene_error {
    enum convene_error_kind kind;
    int status;         // the HTTP status, or 0 if no reply came
    char code[32];      // the daemon's, such as "INVALID_INPUT"; otherwise ""
    char message[1024]; // the cause, for a person
};

// The version of the library that is loaded, such as "0.1.0".
CONVENE_API const char *convene_version(void);

#endif
