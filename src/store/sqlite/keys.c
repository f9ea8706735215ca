// Finds idempotency keys by their hash, and files them in the index a bucket at a time.
//
// A bucket is a range of hashes, so its keys share a few pages of the index. Its mark, stored with them, is a
// run's number: the bucket's keys are filed up to that run, and those of later runs are in memory.
// What is in memory is only a hint. The run may be erased or not yet committed, so the table is asked too.
#include "store/sqlite/keys.h"

#include <endian.h>
#include <pthread.h>
#include <sodium.h>

// BUCKET_BITS is part of the stored format. A start reads about as many keys as all the buckets hold.
enum { BUCKET_BITS = 9, BUCKETS = 1 << BUCKET_BITS, BUCKET_KEYS = 64 };

struct hint {
    int64_t hash, run;
};

struct bucket {
    VECTOR(struct hint) hints; // changed under the lock
    int64_t mark;              // after a rollback, higher than the stored one
    size_t filed;              // by the transaction under way
};

struct keys {
    struct sql *writer;
    const unsigned char *secret;
    pthread_mutex_t lock;
    VECTOR(struct bucket *) added; // one for each key of the transaction under way
    struct bucket buckets[BUCKETS];
};

static int64_t hash_of(const struct keys *keys, const char *key)
{
    uint64_t hash = 0;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)key, strlen(key), keys->secret);
    return (int64_t)le64toh(hash);
}

static struct bucket *bucket_of(struct keys *keys, int64_t hash)
{
    return &keys->buckets[(uint64_t)hash >> (64 - BUCKET_BITS)];
}

struct keys *keys_load(struct sql *writer, const unsigned char *secret, struct error *err)
{
    struct keys *keys =
        NEW(struct keys, .writer = writer, .secret = secret, .lock = PTHREAD_MUTEX_INITIALIZER);
    AUTO(sql_rows) sqlite3_stmt *marks = sql_query(writer, "SELECT bucket, run FROM key_marks", NULL);
    while (sql_next(writer, marks))
        keys->buckets[sqlite3_column_int64(marks, 0) & (BUCKETS - 1)].mark = sqlite3_column_int64(marks, 1);
    int64_t lowest = INT64_MAX;
    for (size_t i = 0; i < BUCKETS; i++)
        lowest = MIN(lowest, keys->buckets[i].mark);

    AUTO(sql_rows)
    sqlite3_stmt *rows =
        sql_query(writer, "SELECT run, key FROM keys WHERE run > ?1", SQL_VALUES(SQL_INT(lowest)));
    while (sql_next(writer, rows)) {
        struct hint hint = {hash_of(keys, sql_text(rows, 1)), sqlite3_column_int64(rows, 0)};
        struct bucket *bucket = bucket_of(keys, hint.hash);
        if (hint.run > bucket->mark)
            VECTOR_PUSH(&bucket->hints, hint);
    }
    if (sql_check(writer, "open the database", err))
        return keys;
    keys_free(keys);
    return NULL;
}

void keys_free(struct keys *keys)
{
    if (!keys)
        return;
    for (size_t i = 0; i < BUCKETS; i++)
        VECTOR_FREE(&keys->buckets[i].hints);
    VECTOR_FREE(&keys->added);
    free(keys);
}

// Memory comes first, because a key leaves it only once every later snapshot has it in the index.
int64_t keys_find(struct keys *keys, struct sql *sql, const char *key)
{
    int64_t hash = hash_of(keys, key);
    VECTOR(int64_t) hinted = {0};
    pthread_mutex_lock(&keys->lock);
    VECTOR_EACH(hint, &bucket_of(keys, hash)->hints)
        if (hint->hash == hash)
            VECTOR_PUSH(&hinted, hint->run);
    pthread_mutex_unlock(&keys->lock);

    int64_t run = 0;
    for (size_t i = hinted.count; i && !run; i--)
        run = sql_number(sql, "SELECT run FROM keys WHERE run = ?1 AND key = ?2",
                         SQL_VALUES(SQL_INT(hinted.items[i - 1]), SQL_TEXT(key)), 0);
    VECTOR_FREE(&hinted);
    if (run)
        return run;
    return sql_number(sql,
                      "SELECT run FROM key_index CROSS JOIN keys USING (run) WHERE hash = ?1 AND key = ?2",
                      SQL_VALUES(SQL_INT(hash), SQL_TEXT(key)), 0);
}

static void file_bucket(struct keys *keys, struct bucket *bucket)
{
    for (; bucket->filed < bucket->hints.count; bucket->filed++) {
        const struct hint *hint = &bucket->hints.items[bucket->filed];
        sql_run(keys->writer, "INSERT OR IGNORE INTO key_index SELECT ?1, run FROM keys WHERE run = ?2",
                SQL_VALUES(SQL_INT(hint->hash), SQL_INT(hint->run)));
        bucket->mark = MAX(bucket->mark, hint->run);
    }
    sql_run(keys->writer, "INSERT OR REPLACE INTO key_marks VALUES (?1, ?2)",
            SQL_VALUES(SQL_INT(bucket - keys->buckets), SQL_INT(bucket->mark)));
}

void keys_add(struct keys *keys, const struct record_change *record)
{
    if (!sql_run(keys->writer, "INSERT OR FAIL INTO keys VALUES (?1, ?2, ?3, ?4)",
                 SQL_VALUES(SQL_INT(record->run), SQL_TEXT(record->key), SQL_INT(record->number),
                            SQL_BYTES(&record->value))))
        return;
    struct hint hint = {hash_of(keys, record->key), record->run};
    struct bucket *bucket = bucket_of(keys, hint.hash);
    pthread_mutex_lock(&keys->lock);
    VECTOR_PUSH(&bucket->hints, hint);
    pthread_mutex_unlock(&keys->lock);
    VECTOR_PUSH(&keys->added, bucket);
    // A run that was overtaken can be behind the mark, where no start would look for it.
    if (bucket->hints.count - bucket->filed >= BUCKET_KEYS || hint.run <= bucket->mark)
        file_bucket(keys, bucket);
}

void keys_erase(struct keys *keys, int64_t run)
{
    sqlite3_stmt *rows =
        sql_query(keys->writer, "SELECT key FROM keys WHERE run = ?1", SQL_VALUES(SQL_INT(run)));
    bool found = sql_next(keys->writer, rows);
    const struct sql_value *entry =
        SQL_VALUES(SQL_INT(run), SQL_INT(found ? hash_of(keys, sql_text(rows, 0)) : 0));
    sql_rows_cleanup(&rows);
    if (!found)
        return;
    sql_run(keys->writer, "DELETE FROM keys WHERE run = ?1", entry);
    sql_run(keys->writer, "DELETE FROM key_index WHERE hash = ?2 AND run = ?1", entry);
}

void keys_settle(struct keys *keys, bool committed)
{
    pthread_mutex_lock(&keys->lock);
    VECTOR_EACH(added, &keys->added) {
        struct bucket *bucket = *added;
        struct hint *hints = bucket->hints.items;
        bucket->hints.count -= committed ? bucket->filed : 1;
        if (committed && bucket->filed)
            memmove(hints, hints + bucket->filed, bucket->hints.count * sizeof *hints);
        bucket->filed = 0;
    }
    pthread_mutex_unlock(&keys->lock);
    keys->added.count = 0;
}
