# The teacher sets all its questions at once, and marks each answer while the student works on the next.
# Queues keep both in order, and lose nothing when one side is ahead.
name: teacher-student
version: 1.0.0
description: Quiz a student on a subject

input:
  subject: string

channels:
  questions: {mode: queue, schema: string}
  answers: {mode: queue}

steps:
  - id: quiz
    capability: teach
    agents: {schema: {type: array, items: string, minItems: 1, maxItems: 20}}
    prompt: Set a few short questions on this subject.

  - fork:
      merge: $results[0]
      paths:
        - id: teacher
          steps:
            - forEach:
                items: $quiz
                concurrency: 1
                steps:
                  - send: {channel: questions, value: $item}
            - forEach:
                items: $quiz
                concurrency: 1
                steps:
                  - {recv: {channel: answers}, output: attempt}
                  - capability: teach
                    agents:
                      schema:
                        type: object
                        required: [correct, comment]
                        properties: {correct: boolean, comment: string}
                    prompt: Mark the student's answer.
                    input: $attempt

        - id: student
          forEach:
            items: $quiz
            concurrency: 1
            steps:
              - {recv: {channel: questions}, output: question}
              - {capability: learn, prompt: Answer this question., input: $question, output: answer}
              - send: {channel: answers, value: {question: $question, answer: $answer}}

output:
  correct: length(filter($result, $item.correct))
  of: $quiz.length
  comments: $result.*.comment
