agents:
  - {id: analyst, capabilities: [analysis, reasoning], replicas: 5}

tests:
  - name: four of five are a consensus
    input: {query: "Is demand rising?"}
    answers:
      analyst: [rising, rising, falling, rising, rising]
    expect:
      output: {result: rising, confidence: 0.8}

  - name: a split panel is asked again
    input: {query: "Is demand rising?", options: {region: north}}
    answers:
      analyst: [rising, rising, falling, falling, rising, flat, flat, flat, flat, flat]
    expect:
      output: {result: flat, confidence: 1}
      calls: 10

  - name: an unsure panel fails after three attempts
    input: {query: "Is demand rising?"}
    answers:
      analyst: {result: rising, confidence: 0.4}
    expect: {error: LOW_CONFIDENCE, calls: 15}

  - name: a silent analyst costs 30 seconds, not the answer
    input: {query: "Is demand rising?"}
    answers:
      analyst: rising
      analyst#5: {delay: never}
    expect:
      output: {result: rising, confidence: 0.8}
      duration: 30s
