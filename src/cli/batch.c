// Idempotency keys for a batch of runs.
#include "cli/batch.h"

#include "base/text.h"
#include "json/print.h"

#include <inttypes.h>

struct batch_identity batch_identify(const char *name, const char *file, const json_t *definition)
{
    AUTO(buffer) struct buffer text = {0};
    buffer_add_text(&text, name ? "name " : "file ");
    json_print_text(&text, name ?: file);
    json_print(&text, definition);
    struct batch_identity identity;
    if (name || file)
        crypto_generichash(identity.bytes, sizeof identity, (unsigned char *)text.data, text.size, NULL, 0);
    else
        randombytes_buf(identity.bytes, sizeof identity);
    return identity;
}

// A database with no name stays in memory up to the size of its cache, and then goes to a temporary file.
static int64_t count_earlier(struct sql *counts, int64_t hash)
{
    if (!counts->db) {
        sql_open(counts, "", NULL);
        sql_script(counts, "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;"
                           "CREATE TABLE inputs (hash INTEGER PRIMARY KEY, repeats INTEGER); BEGIN");
    }
    const struct sql_value *input = SQL_VALUES(SQL_INT(hash));
    if (sql_run(counts, "INSERT OR IGNORE INTO inputs VALUES (?1, 0)", input))
        return 0;
    return sql_number(counts, "UPDATE inputs SET repeats = repeats + 1 WHERE hash = ?1 RETURNING repeats",
                      input, 0);
}

char *batch_next_key(struct sql *counts, const struct batch_identity *identity, const struct buffer *input,
                     struct remote *remote)
{
    int64_t hash[2];
    crypto_generichash((unsigned char *)hash, sizeof hash, (const unsigned char *)buffer_text(input),
                       input->size, identity->bytes, sizeof *identity);
    int64_t earlier = count_earlier(counts, hash[0]);
    AUTO(error) struct error err = {0};
    if (!sql_check(counts, "keep count of the inputs in a temporary file", &err)) {
        remote_refuse(remote, "%s; set TMPDIR to a folder with room", err.message);
        return NULL;
    }
    char hex[2 * sizeof hash + 1];
    sodium_bin2hex(hex, sizeof hex, (unsigned char *)hash, sizeof hash);
    return text_format("each-%s-%" PRId64, hex, earlier);
}
