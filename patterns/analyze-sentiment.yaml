# A vote that ends as soon as two of the three readers agree.
name: analyze-sentiment
version: 2.1.0
description: Say whether a document is positive, neutral or negative

input:
  document: string

agents:
  capabilities: [sentiment]
  min: 3
  schema: {enum: [positive, neutral, negative]}

execution:
  waitForAll: false

aggregation:
  strategy: voting
  method: majority
  minVotes: 2

output: $vote.result
