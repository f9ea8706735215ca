# Classifiers vote on what a ticket is about, and the specialist for that answers it.
name: route-by-classification
version: 1.0.0
description: Answer a support ticket

input:
  ticket: string

steps:
  - id: topic
    agents:
      capabilities: [classification]
      min: 3
      schema: {enum: [billing, technical, spam, other]}
    prompt: Say what this support ticket is about.
    execution: {strategy: adaptive} # the third is asked only if the first two differ
    aggregation: {strategy: voting}
    validation:
      fallback: {type: default, on: [NO_CONSENSUS], value: other}

  - switch:
      value: $topic
      cases:
        billing: [{capability: billing, output: reply}]
        technical: [{capability: technical-support, output: reply}]
        spam: []
      default: [{capability: general-support, output: reply}]

output:
  topic: $topic
  reply: $reply
