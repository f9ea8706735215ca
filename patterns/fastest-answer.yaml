# Every agent is asked at once. The first confident answer wins, and the other calls are cancelled.
name: fastest-answer
version: 1.0.0
description: Answer a question

input:
  question: string

agents:
  capabilities: [answer]

execution:
  strategy: race
  minConfidence: 0.7
  timeout: 10s

output:
  answer: $first.result
  agent: $first.agent
