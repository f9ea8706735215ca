# The writer and the reviewer message each other in the middle of their calls, for as many rounds as they like.
# They need the native protocol's callback: see examples/writer_reviewer.py.
name: writer-reviewer-direct
version: 1.0.0
description: Write a short text on a topic, in conversation with a reviewer

input:
  topic: string

channels:
  review:
    mode: value
    schema: &review
      type: object
      required: [approved, comments]
      properties: {approved: boolean, comments: string}

steps:
  - fork:
      mode: all
      merge: $results[0]
      paths:
        - {id: writer, capability: write}
        - {id: reviewer, capability: review, agents: {schema: *review}}

output:
  text: $result
  approved: $reviewer.approved
