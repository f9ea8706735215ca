# A consensus on structured answers that always ends with one: without agreement, the most confident camp wins.
name: risk-assessment
version: 1.0.0
description: Rate the risk of a proposed change, and say why

input:
  change: string

agents:
  capabilities: [risk]
  min: 3
  schema:
    type: object
    required: [level, reason]
    properties:
      level: {enum: [low, medium, high]}
      reason: string

aggregation:
  strategy: consensus
  fields: [level] # reasons are prose, and never match
  threshold: 0.8
  minVotes: 2
  conflictResolution: weighted

output:
  level: $consensus.result.level
  reason: $consensus.result.reason
  agreed: $consensus.reached
