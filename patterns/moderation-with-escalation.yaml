# Three moderators decide when they all agree. A split vote waits for a person, for up to three days.
name: moderation-with-escalation
version: 1.0.0
description: Decide whether content is safe or unsafe to publish on a public forum

input:
  content: string

agents:
  capabilities: [content-moderation]
  min: 3
  schema: {enum: [safe, unsafe]}

aggregation:
  strategy: voting
  method: majority

validation:
  checks:
    - {name: the moderators agree, condition: $vote.unanimous}
  fallback: {type: escalate, to: moderators, timeout: 3d}

output:
  verdict: $vote.result
  decidedBy: "$validation.passed ? 'agents' : 'person'"
