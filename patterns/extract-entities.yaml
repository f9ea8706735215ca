# Two extractors, so that a name that one of them misses is still found.
name: extract-entities
version: 1.0.0
description: List the people, places and organisations that a document names

input:
  document: string

agents:
  capabilities: [entities]
  min: 2
  schema: {type: array, items: string}

aggregation:
  strategy: merge
  method: union

output: $merged
