agents:
  - {id: small, capabilities: [answer, cheap], cost: {perCall: 0.001}}
  - {id: large, capabilities: [answer, careful], cost: {perCall: 0.05}}

tests:
  - name: a sure answer stays cheap
    input: {question: "What is 2 + 2?"}
    answers:
      small: {result: 4, confidence: 0.99}
    expect:
      output: {answer: 4, confidence: 0.99, cheap: true}
      cost: 0.001

  - name: an unsure answer goes to the dear model
    input: {question: "What is 17 times 23?"}
    answers:
      small: {result: 381, confidence: 0.5}
      large: {result: 391, confidence: 0.95, expect: {input: {question: "What is 17 times 23?"}}}
    expect:
      output: {answer: 391, confidence: 0.95, cheap: false}
      fallback: LOW_CONFIDENCE
      cost: 0.051

  - name: so does a question that the cheap model sits on
    input: {question: "What is 17 times 23?"}
    answers:
      small: {delay: never}
      large: {result: 391, confidence: 0.95, delay: 2s}
    expect:
      output: {answer: 391, confidence: 0.95, cheap: false}
      duration: 12s
