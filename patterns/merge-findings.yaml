# Every extractor reads the document, and what they found is put together.
name: merge-findings
version: 1.0.0
description: Extract a document's facts as `data`, and what describes the document itself as `metadata`

input:
  document: string

agents:
  capabilities: [extraction]

aggregation:
  strategy: merge
  method: deep
  fields: [data, metadata]

output:
  findings: $merged
  extractors: $execution.agentCount
