agents:
  - {id: small, capabilities: [answer, cheap]}
  - {id: large, capabilities: [answer, careful]}

tests:
  - name: only the careful model is asked
    input: {question: "What is 17 times 23?"}
    answers:
      large: {result: 391, confidence: 0.95}
    expect:
      output: {result: 391, confidence: 0.95}
      asked: [large]
