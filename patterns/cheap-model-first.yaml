# A cheap model answers. Only when it is unsure, slow or down does the question go to careful-answer.
name: cheap-model-first
version: 1.0.0
description: Answer a question

input:
  question: string

agents:
  capabilities: [answer, cheap]
  min: 1
  taskTimeout: 10s

validation:
  minConfidence: 0.8
  fallback: {type: pattern, pattern: careful-answer@1.x}

output:
  answer: $result
  confidence: $confidence
  cheap: $validation.passed
