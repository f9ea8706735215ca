agents:
  - {id: extractor, capabilities: [entities], replicas: 2}

tests:
  - name: each name is listed once
    input: From Lisbon by way of Porto to Vigo.
    answers:
      extractor: [{result: [Lisbon, Porto]}, {result: [Porto, Vigo]}]
    expect:
      output: [Lisbon, Porto, Vigo]
