agents:
  - {id: a, capabilities: [content-moderation]}
  - {id: b, capabilities: [content-moderation]}
  - {id: c, capabilities: [content-moderation]}

tests:
  - name: the majority decides
    input: {content: "How do I kill a process?"}
    answers: {a: safe, b: unsafe, c: safe}
    expect:
      output: {verdict: safe, confidence: 0.667}
      calls: 3

  - name: two moderators are enough when the third is down
    input: {content: "Buy now!"}
    answers: {a: unsafe, b: {error: connection refused}, c: unsafe}
    expect:
      output: {verdict: unsafe, confidence: 0.667}

  - name: an answer outside the schema is no vote
    input: {content: "Well..."}
    answers: {a: safe, b: unsafe, c: maybe}
    expect: {error: NO_CONSENSUS}

  - name: the content is required
    input: {}
    expect: {error: INVALID_INPUT, calls: 0}
