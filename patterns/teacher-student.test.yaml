agents:
  - {id: teacher, capabilities: [teach]}
  - {id: student, capabilities: [learn]}

tests:
  - name: answers are marked in order, while the student goes on
    input: {subject: sums}
    answers:
      teacher:
        - result: [2 + 2, 7 * 8]
        - result: {correct: true, comment: Right.}
          delay: 10s
          expect: {input: {question: 2 + 2, answer: 4}}
        - result: {correct: false, comment: It is 56.}
          delay: 10s
          expect: {input: {question: 7 * 8, answer: 54}}
      student:
        - {result: 4, delay: 5s, expect: {input: 2 + 2}}
        - {result: 54, delay: 5s, expect: {input: 7 * 8}}
    expect:
      output: {correct: 1, of: 2, comments: [Right., It is 56.]}
      duration: 25s
