# Takes the first good answer, tries again a few times, and then declines instead of failing.
name: answer-or-decline
version: 1.0.0
description: Answer a question

input:
  question: string

agents:
  capabilities: [answer]
  min: 1
  taskTimeout: 10s # for one call

execution:
  timeout: 30s # for all the attempts

aggregation:
  strategy: first
  minConfidence: 0.7

validation:
  onFailure: retry
  maxRetries: 3
  retryDelay: 1s
  fallback:
    type: default
    value:
      result: Unable to process with sufficient confidence
      confidence: 0
