// Text that is being written.
#include "client/draft.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_ROOM = 128 };

static const char hex_digits[] = "0123456789ABCDEF";

void draft_add(struct draft *draft, const char *bytes, size_t size)
{
    if (!draft->failed && draft->capacity - draft->size <= size) {
        size_t capacity = 2 * draft->size + size + SPARE_ROOM;
        char *grown = realloc(draft->data, capacity);
        draft->failed = !grown;
        if (grown)
            *draft = (struct draft){.data = grown, .size = draft->size, .capacity = capacity};
    }
    if (draft->failed)
        return;
    memcpy(draft->data + draft->size, bytes, size);
    draft->size += size;
    draft->data[draft->size] = '\0';
}

void draft_add_text(struct draft *draft, const char *text)
{
    draft_add(draft, text, strlen(text));
}

void draft_add_integer(struct draft *draft, int64_t number)
{
    char digits[24];
    draft_add(draft, digits, (size_t)snprintf(digits, sizeof digits, "%" PRId64, number));
}

void draft_add_quoted(struct draft *draft, const char *text)
{
    draft_add(draft, "\"", 1);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ')
            draft_add(draft, (char[]){'\\', 'u', '0', '0', hex_digits[*text >> 4], hex_digits[*text & 15]},
                      6);
        else if (*text == '"' || *text == '\\')
            draft_add(draft, (char[]){'\\', *text}, 2);
        else
            draft_add(draft, text, 1);
    }
    draft_add(draft, "\"", 1);
}

void draft_add_escaped(struct draft *draft, const char *text)
{
    for (;; text++) {
        size_t plain = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~");
        draft_add(draft, text, plain);
        text += plain;
        if (!*text)
            return;
        draft_add(draft, (char[]){'%', hex_digits[(unsigned char)*text >> 4], hex_digits[*text & 15]}, 3);
    }
}

void draft_drop(struct draft *draft, size_t size)
{
    if (!size)
        return;
    draft->size -= size;
    memmove(draft->data, draft->data + size, draft->size + 1);
}

char *draft_take(struct draft *draft)
{
    draft_add(draft, "", 0);
    char *text = NULL;
    if (!draft->failed) {
        text = draft->data;
        draft->data = NULL;
    }
    draft_cleanup(draft);
    return text;
}

void draft_cleanup(struct draft *draft)
{
    free(draft->data);
    *draft = (struct draft){0};
}
