agents:
  - {id: model, capabilities: [summary]}

tests:
  - name: parts are summarized together and combined in order
    input: {document: aaaabbbbcc, partSize: 4}
    answers:
      model:
        - {result: A, delay: 3s, expect: {input: aaaa, prompt: Summarize part 1 of a longer document.}}
        - {result: B, delay: 2s, expect: {input: bbbb}}
        - {result: C, delay: 1s, expect: {input: cc}}
        - {result: ABC, delay: 1s, expect: {step: whole, input: [A, B, C]}}
    expect:
      output: {summary: ABC, parts: 3}
      duration: 4s

  - name: only the part that failed is asked for again
    input: {document: aaaabbbb, partSize: 4}
    answers:
      model: [A, {error: overloaded}, {result: B, expect: {input: bbbb, attempt: 2}}, AB]
    expect:
      output: {summary: AB, parts: 2}

  - name: a short document takes one call
    input: {document: Short.}
    answers: {model: Brief.}
    expect:
      output: {summary: Brief., parts: 1}
      calls: 1
