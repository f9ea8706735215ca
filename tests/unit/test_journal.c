// Facts as bytes, and back.
#include "unit.h"

#include "engine/timers.h"
#include "journal/journal.h"

static bool read_blob(void *context, int64_t number, struct buffer *out)
{
    const struct journal_row *row = context;
    VECTOR_EACH(blob, &row->blobs)
        if (blob->number == number)
            buffer_add(out, blob->bytes.data, blob->bytes.size);
    return out->size;
}

static json_t *large_text(char letter)
{
    char text[3 * JOURNAL_LARGE_VALUE];
    return json_stringn(memset(text, letter, sizeof text), sizeof text);
}

static void write_value(struct journal *journal, json_t *value)
{
    AUTO(json) json_t *owned = value;
    journal_write(journal, &(struct fact){FACT_BEGUN, .value = owned});
}

START_TEST(test_a_fact_comes_back_as_it_was)
{
    AUTO(journal) struct journal journal = {0};
    AUTO(json) json_t *value = unit_json("{'a': [1, -9223372036854775808, 0.1, true, false, null, '', {}]}");
    json_object_set_new(value, "nul", json_stringn("a\0b", 3));
    journal_write(&journal, &(struct fact){FACT_BEGUN, .at = 1000});
    journal_write(&journal,
                  &(struct fact){FACT_CALL_COMPLETED, .at = 990, .task = 7, .agent = "a#2", .step = "",
                                 .confidence = 0.9, .deadline = INT64_MAX, .detail = value});
    AUTO(journal_row) struct journal_row row = {0};
    ck_assert(journal_take(&journal, &row));

    AUTO(journal_reader) struct journal_reader reader = {0};
    journal_read_row(&reader, row.facts.data, row.facts.size);
    ck_assert_int_eq(journal_read_fact(&reader)->at, 1000);
    const struct fact *fact = journal_read_fact(&reader);
    ck_assert(journal_read_values(&reader) && json_equal(fact->detail, value) && !fact->value);
    ck_assert(fact->at == 990 && fact->task == 7 && fact->confidence == 0.9 && fact->deadline == INT64_MAX);
    ck_assert_str_eq(fact->agent, "a#2");
    ck_assert(fact->step && !fact->channel);
    ck_assert(!journal_read_fact(&reader) && !reader.damaged);
}
END_TEST

START_TEST(test_a_large_value_is_stored_once_wherever_it_occurs)
{
    AUTO(journal) struct journal journal = {0};
    write_value(&journal, large_text('x'));
    for (int i = 0; i < 100; i++)
        write_value(&journal, json_pack("{si s[o]}", "pass", i, "documents", large_text('x')));
    AUTO(journal_row) struct journal_row row = {0};
    journal_take(&journal, &row);
    ck_assert_uint_eq(row.blobs.count, 1);
    ck_assert_uint_lt(row.facts.size, 4000);

    AUTO(journal) struct journal resumed = {0};
    AUTO(journal_reader) struct journal_reader reader = {read_blob, &row, .resumes = &resumed};
    journal_read_row(&reader, row.facts.data, row.facts.size);
    while (journal_read_fact(&reader))
        ck_assert(journal_read_values(&reader));
    write_value(&resumed, large_text('x'));
    write_value(&resumed, large_text('y'));
    ck_assert(resumed.row.part == 1 && resumed.row.blobs.count == 1 &&
              resumed.row.blobs.items[0].number == 2);
}
END_TEST

START_TEST(test_rows_are_numbered_by_their_first_event)
{
    static const enum fact_kind kinds[] = {FACT_RUN_STARTED, FACT_SEATED, FACT_CALL_STARTED,
                                           FACT_CALL_FAILED};
    static const int64_t first_seqs[] = {1, 2, 2, 3};
    AUTO(journal) struct journal journal = {0};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        AUTO(journal_row) struct journal_row row = {0};
        ck_assert(!journal_take(&journal, &row));
        journal_write(&journal, &(struct fact){.kind = kinds[i]});
        ck_assert(journal_take(&journal, &row) && row.first_seq == first_seqs[i] && row.part == (int64_t)i);
    }
}
END_TEST

START_TEST(test_what_a_later_release_writes_is_not_misread)
{
    static const char rows[][6] = {
        {JOURNAL_FORMAT + 1, FACT_BEGUN, 0, FACT_BEGUN, 0},
        {JOURNAL_FORMAT, FACT_KINDS, 0, FACT_BEGUN, 0},
        {JOURNAL_FORMAT, FACT_BEGUN, 120, 2, 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(journal_reader) struct journal_reader reader = {0};
        journal_read_row(&reader, rows[i], 5);
        ck_assert(!journal_read_fact(&reader) && reader.damaged);
    }
}
END_TEST

START_TEST(test_timers_come_by_time_and_then_in_order_of_arming)
{
    struct timer all[200] = {0};
    struct timers timers = {0};
    uint64_t seed = 3;
    for (int i = 0; i < 2000; i++) {
        struct timer *timer = &all[unit_random(&seed, COUNT(all))];
        if (unit_random(&seed, 3))
            timers_arm(&timers, timer, (int64_t)unit_random(&seed, 20), NULL);
        else
            timers_disarm(&timers, timer);
    }
    struct timer last = {.at = -1};
    ck_assert_uint_gt(timers.heap.count, 100);
    for (struct timer *first = NULL; (first = timers_first(&timers)); last = *first) {
        ck_assert(first->at > last.at || (first->at == last.at && first->order > last.order));
        timers_disarm(&timers, first);
    }
    VECTOR_FREE(&timers.heap);
}
END_TEST

UNIT_MAIN("journal", test_a_fact_comes_back_as_it_was, test_a_large_value_is_stored_once_wherever_it_occurs,
          test_rows_are_numbered_by_their_first_event, test_what_a_later_release_writes_is_not_misread,
          test_timers_come_by_time_and_then_in_order_of_arming)
