// What an agent is asked, and what it answers.
#include "engine/task.h"

#include "json/print.h"

const struct buffer *question_text(struct question *question)
{
    if (!question->input_text.data)
        json_print(&question->input_text, question->input);
    return &question->input_text;
}

const struct buffer *question_escaped(struct question *question)
{
    const struct buffer *text = question_text(question);
    if (!question->input_escaped.data)
        json_print_escaped(&question->input_escaped, text->data, text->size);
    return &question->input_escaped;
}

struct question *question_hold(struct question *question)
{
    question->references++;
    return question;
}

void question_release(struct question *question)
{
    if (!question || --question->references)
        return;
    json_decref(question->input);
    json_decref(question->capabilities);
    json_decref(question->prompt);
    buffer_cleanup(&question->input_text);
    buffer_cleanup(&question->input_escaped);
    pattern_release(question->pattern);
    free(question);
}

void task_free(struct task *task)
{
    if (!task)
        return;
    question_release(task->question);
    json_decref(task->feedback);
    json_decref(task->trace);
    free(task->agent);
    free(task->remote);
    free(task);
}

void answer_cleanup(struct answer *answer)
{
    json_decref(answer->result);
    json_decref(answer->reasoning);
    free(answer->error);
    *answer = (struct answer){0};
}
