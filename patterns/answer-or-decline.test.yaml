agents:
  - {id: model, capabilities: [answer]}

tests:
  - name: an unsure answer is asked for again
    input: {question: "What is 17 times 23?"}
    answers:
      model:
        - {result: 381, confidence: 0.5}
        - {result: 391, confidence: 0.9, expect: {attempt: 2, feedback: minConfidence}}
    expect:
      output: {result: 391, confidence: 0.9}
      duration: 1s

  - name: it declines after four unsure answers
    input: {question: "What will it cost next year?"}
    answers:
      model: {result: more, confidence: 0.3}
    expect:
      output: {result: Unable to process with sufficient confidence, confidence: 0}
      fallback: LOW_CONFIDENCE
      calls: 4

  - name: it declines when time is up
    input: {question: "Anybody there?"}
    answers:
      model: {delay: never}
    expect: {fallback: TIMEOUT, calls: 3, duration: 30s}
