# A writer revises until the reviewer approves, at most four times.
name: refine-until-approved
version: 1.0.0
description: Write a short text on a topic

input:
  topic: string

steps:
  - id: rounds
    loop:
      maxIterations: 4
      until: $review.approved
      onExhausted: continue # the last draft is still worth having
      steps:
        - capability: write
          prompt: Write a short text on the topic or, given a draft and comments, revise the draft.
          input: "$iteration == 1 ? $input : {draft: $draft, comments: $review.comments}"
          output: draft

        - capability: review
          agents:
            schema:
              type: object
              required: [approved, comments]
              properties: {approved: boolean, comments: string}
          prompt: Approve this draft, or say what must change.
          input: $draft
          output: review

output:
  text: $draft
  approved: $review.approved
  drafts: $steps.rounds.iterations
