# A writer and a reviewer work side by side, and the daemon carries their messages. Any agent will do.
name: writer-reviewer
version: 1.0.0
description: Write a short text on a topic, and revise it once if the reviewer asks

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
        - id: writer
          steps:
            - {capability: write, prompt: Write a short text on this topic., output: draft}
            - send: {channel: review, value: {approved: false, comments: $draft}}
            - {recv: {channel: review, timeout: 30s}, output: feedback}
            - if: "!$feedback.approved"
              capability: write
              prompt: Revise the draft as the comments ask.
              input: {draft: $draft, comments: $feedback.comments}
              output: draft
          result: $draft

        - id: reviewer
          steps:
            - {recv: {channel: review}, output: request}
            - capability: review
              agents: {schema: *review}
              prompt: Approve this draft, or say what must change.
              input: $request.comments
              output: verdict
            - send: {channel: review, value: $verdict}

output:
  text: $result
  approved: $verdict.approved # of the first draft
