agents:
  - {id: researcher, capabilities: [research]}
  - {id: analyst, capabilities: [analysis]}
  - {id: author, capabilities: [synthesis]}

tests:
  - name: each agent gets the last one's result, and the weakest sets the confidence
    input: {topic: tides}
    answers:
      researcher: {result: notes, confidence: 0.9, expect: {input: {topic: tides}}}
      analyst: {result: findings, confidence: 0.6, expect: {input: notes}}
      author: {result: report, confidence: 0.8, expect: {input: findings}}
    expect:
      output: {result: report, confidence: 0.6}

  - name: a failure stops the pipeline
    input: {topic: tides}
    answers: {researcher: notes, analyst: {error: overloaded}}
    expect:
      error: {code: INSUFFICIENT_RESULTS, message: overloaded}
      asked: [researcher, analyst]
