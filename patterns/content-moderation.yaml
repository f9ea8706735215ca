# Three moderators judge a text at the same time, and the majority decides.
name: content-moderation
version: 1.0.0
description: Multi-agent content moderation with voting

input:
  content: string

# Only agents that are language models need this.
prompt: Decide whether this content is safe or unsafe to publish on a public forum.

agents:
  capabilities: [content-moderation]
  min: 3
  schema: {enum: [safe, unsafe]}

execution:
  strategy: parallel

aggregation:
  strategy: voting
  method: majority

output:
  verdict: $vote.result
  confidence: $vote.confidence
