# Three patterns, composed. Each can also be run, tested and versioned by itself.
name: complex-analysis
version: 1.0.0
description: Find a document's entities and sentiment, and summarize it

input:
  document: string

steps:
  - pattern: extract-entities
    input: $input.document
    output: entities

  - pattern: analyze-sentiment@2.x
    input: $input.document
    output: sentiment

  - pattern: generate-summary
    input:
      document: $input.document
      entities: $entities
      sentiment: $sentiment
    output: summary

output:
  entities: $entities
  sentiment: $sentiment
  summary: $summary
