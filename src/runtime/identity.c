// Run ids and callback tokens. They are computed from numbers and the database's key, so none needs a table.
#include "runtime/cluster.h"

#include <endian.h>

#define PREFIX "run_"
enum { PREFIX_SIZE = sizeof PREFIX - 1, NUMBER_SIZE = 8, CHECK_SIZE = 4 };
_Static_assert(PREFIX_SIZE + 2 * (NUMBER_SIZE + CHECK_SIZE) == RUN_ID_SIZE, "the parts of a run's id");

void identity_start(struct runtime *runtime)
{
    crypto_kdf_derive_from_key(runtime->id_key, sizeof runtime->id_key, 1, "run ids.",
                               store_key(runtime->options.store));
    runtime->counter = randombytes_random();
}

// The counter starts anywhere, so that a clock that was set back is unlikely to repeat a number; the store
// refuses one that it has.
int64_t identity_new_run(struct runtime *runtime)
{
    if (runtime->cluster)
        return cluster_new_run(runtime->cluster);
    return runtime->host.now << RUN_NUMBER_TIME_SHIFT |
           (runtime->counter++ & ((1U << RUN_NUMBER_TIME_SHIFT) - 1));
}

// The check digits keep two databases' ids apart, which agents use as idempotency keys.
void runtime_run_id(const struct runtime *runtime, int64_t run, char id[RUN_ID_SIZE + 1])
{
    unsigned char bytes[NUMBER_SIZE + crypto_shorthash_BYTES];
    uint64_t number = htobe64((uint64_t)run);
    memcpy(bytes, &number, NUMBER_SIZE);
    crypto_shorthash(bytes + NUMBER_SIZE, bytes, NUMBER_SIZE, runtime->id_key);
    sodium_bin2hex(stpcpy(id, PREFIX), RUN_ID_SIZE + 1 - PREFIX_SIZE, bytes, NUMBER_SIZE + CHECK_SIZE);
}

// Of the id that the text starts with.
static int64_t leading_run(const struct runtime *runtime, const char *text)
{
    uint64_t number = 0;
    char id[RUN_ID_SIZE + 1];
    if (strnlen(text, RUN_ID_SIZE) < RUN_ID_SIZE ||
        sodium_hex2bin((unsigned char *)&number, NUMBER_SIZE, text + PREFIX_SIZE, (size_t)2 * NUMBER_SIZE,
                       NULL, NULL, NULL))
        return 0;
    int64_t run = (int64_t)be64toh(number);
    runtime_run_id(runtime, run, id);
    return run > 0 && memcmp(id, text, RUN_ID_SIZE) == 0 ? run : 0;
}

int64_t runtime_run_number(const struct runtime *runtime, const char *id)
{
    return strlen(id) == RUN_ID_SIZE ? leading_run(runtime, id) : 0;
}

void identity_task_token(const struct runtime *runtime, const char *task_id, char token[DIGEST_TEXT_SIZE + 1])
{
    unsigned char mac[DIGEST_SIZE];
    crypto_generichash(mac, sizeof mac, (const unsigned char *)task_id, strlen(task_id),
                       store_key(runtime->options.store), STORE_KEY_SIZE);
    sodium_bin2hex(token, DIGEST_TEXT_SIZE + 1, mac, sizeof mac);
}

bool runtime_task_token_valid(const struct runtime *runtime, const char *task_id, const char *token,
                              int64_t *run, int64_t *task)
{
    char expected[DIGEST_TEXT_SIZE + 1];
    identity_task_token(runtime, task_id, expected);
    if (strlen(token) != DIGEST_TEXT_SIZE || sodium_memcmp(token, expected, DIGEST_TEXT_SIZE) != 0)
        return false;
    *run = leading_run(runtime, task_id);
    *task = *run && task_id[RUN_ID_SIZE] ? strtoll(task_id + RUN_ID_SIZE + 1, NULL, 10) : 0;
    return *task > 0;
}
