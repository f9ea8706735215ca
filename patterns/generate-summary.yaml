# One agent, held to a length by a check. A summary that fails it is asked for again, with the reason.
name: generate-summary
version: 1.0.0
description: Summarize a document in at most 50 words, using its entities and sentiment where they are given

input:
  document: string
  entities: {type: array, items: string, default: []}
  sentiment: {type: string, required: false}

agents:
  capabilities: [summary]
  min: 1
  schema: string

validation:
  checks:
    - name: at most 50 words
      condition: length(split($result, ' ')) <= 50
  onFailure: retry

output: $result
