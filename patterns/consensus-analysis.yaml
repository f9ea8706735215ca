# Three to five analysts must largely agree. If they don't, or are unsure, they are asked again.
name: consensus-analysis
version: 1.0.0
description: Answer an analytical question

input:
  query: string
  options: {type: object, required: false}

agents:
  capabilities: [analysis, reasoning]
  min: 3
  max: 5

execution:
  strategy: parallel
  timeout: 30s
  waitForAll: true

aggregation:
  strategy: consensus
  threshold: 0.8

validation:
  minConfidence: 0.7
  onFailure: retry
  maxRetries: 2

output:
  result: $consensus.result
  confidence: $consensus.confidence
