agents:
  - {id: assessor, capabilities: [risk], replicas: 3}

tests:
  - name: the same level for different reasons is agreement
    input: {change: Rename a variable}
    answers:
      assessor:
        - {result: {level: low, reason: It is small}, confidence: 0.7}
        - {result: {level: low, reason: The compiler checks it}, confidence: 0.9}
        - {result: {level: low, reason: Nothing else uses it}, confidence: 0.8}
    expect:
      output: {level: low, reason: The compiler checks it, agreed: true}

  - name: one sure assessor outweighs two unsure ones
    input: {change: Drop a column}
    answers:
      assessor:
        - {result: {level: low, reason: It looks unused}, confidence: 0.4}
        - {result: {level: high, reason: Billing reads it}, confidence: 0.95}
        - {result: {level: low, reason: There is a backup}, confidence: 0.4}
    expect:
      output: {level: high, reason: Billing reads it, agreed: false}
