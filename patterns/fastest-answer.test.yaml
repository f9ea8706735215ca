agents:
  - {id: quick, capabilities: [answer]}
  - {id: careful, capabilities: [answer]}
  - {id: slow, capabilities: [answer]}

tests:
  - name: the first confident answer wins
    input: {question: "What is the capital of Australia?"}
    answers:
      quick: {result: Sydney, confidence: 0.4, delay: 100ms}
      careful: {result: Canberra, confidence: 0.9, delay: 900ms}
      slow: {result: Canberra, confidence: 1, delay: 8s}
    expect:
      output: {answer: Canberra, agent: careful}
      duration: 900ms

  - name: nobody answers in time
    input: {question: "What is the capital of Australia?"}
    answers: {quick: {delay: never}, careful: {delay: never}, slow: {result: Canberra, delay: 11s}}
    expect: {error: TIMEOUT, duration: 10s}
