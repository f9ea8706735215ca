# Summarizes a document that is too long for one call: first each part, four at a time, then the summaries.
name: map-reduce
version: 1.0.0
description: Summarize a long document

input:
  document: {type: string, minLength: 1}
  partSize: {type: integer, minimum: 1, default: 8000}

steps:
  - id: parts
    forEach:
      items: chunk($input.document, $input.partSize)
      concurrency: 4
      steps:
        - capability: summary
          prompt: "Summarize part {{ $index + 1 }} of a longer document."
          input: $item
          validation: {onFailure: retry} # so that one failed call doesn't waste the others

  - id: whole
    if: $parts.length > 1
    capability: summary
    prompt: These are summaries of a document's parts, in order. Combine them into one.
    input: $parts

budget: {maxCalls: 1000}

output:
  summary: $whole ?? $parts[0]
  parts: $parts.length
