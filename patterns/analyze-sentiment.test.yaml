agents:
  - {id: reader, capabilities: [sentiment], replicas: 3}

tests:
  - name: two that agree don't wait for the third
    input: What a day!
    answers:
      reader: [{result: positive, delay: 1s}, {result: negative, delay: 1m}, {result: positive, delay: 2s}]
    expect: {output: positive, duration: 2s}

  - name: two that differ do
    input: What a day.
    answers:
      reader: [{result: positive, delay: 1s}, {result: negative, delay: 1m}, {result: negative, delay: 2s}]
    expect: {output: negative, duration: 1m}
