// Values in PostgreSQL's binary form.
#include "store/postgres/pg.h"

#include <endian.h>

// Dimensions, whether there are NULLs, the elements' type, their count and the first index.
enum { ARRAY_HEADER_WORDS = 5 };

void pg_field_add_bytes(struct buffer *out, const char *bytes, size_t size)
{
    uint32_t length = htobe32((uint32_t)size);
    buffer_add(out, &length, sizeof length);
    buffer_add(out, bytes, size);
}

void pg_field_add_number(struct buffer *out, int64_t number)
{
    uint64_t bytes = htobe64((uint64_t)number);
    pg_field_add_bytes(out, (const char *)&bytes, sizeof bytes);
}

static struct buffer *after_header(struct pg_array *array)
{
    static const uint32_t blank[ARRAY_HEADER_WORDS];
    if (!array->bytes.size)
        buffer_add(&array->bytes, blank, sizeof blank);
    return &array->bytes;
}

void pg_array_add_number(struct pg_array *array, int64_t number)
{
    pg_field_add_number(after_header(array), number);
    array->count++;
}

void pg_array_add_bytes(struct pg_array *array, const char *bytes, size_t size)
{
    pg_field_add_bytes(after_header(array), bytes, size);
    array->count++;
}

static struct pg_value array_value(struct pg_array *array, Oid type, Oid element)
{
    uint32_t header[ARRAY_HEADER_WORDS] = {htobe32(1), 0, htobe32(element), htobe32(array->count),
                                           htobe32(1)};
    memcpy(after_header(array)->data, header, sizeof header);
    return (struct pg_value){type, (int64_t)array->bytes.size, array->bytes.data};
}

struct pg_value pg_numbers(struct pg_array *array)
{
    return array_value(array, PG_BIGINT_ARRAY, PG_BIGINT);
}

struct pg_value pg_byte_strings(struct pg_array *array)
{
    return array_value(array, PG_BYTEA_ARRAY, PG_BYTEA);
}

void pg_array_cleanup(struct pg_array *array)
{
    buffer_cleanup(&array->bytes);
    array->count = 0;
}

const char *pg_get_bytes(const PGresult *rows, int row, int column, size_t *size)
{
    *size = (size_t)PQgetlength(rows, row, column);
    return PQgetvalue(rows, row, column);
}

int64_t pg_get_number(const PGresult *rows, int row, int column)
{
    if (row >= PQntuples(rows))
        return 0;
    size_t size = 0;
    const char *bytes = pg_get_bytes(rows, row, column, &size);
    uint64_t number = size && (bytes[0] & 0x80) ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return (int64_t)number;
}
