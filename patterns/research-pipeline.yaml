# Three agents in a row, each working on what the one before it produced.
name: research-pipeline
version: 1.0.0
description: Research a topic, analyse the findings and write them up

input:
  topic: string

execution:
  strategy: sequential
  steps:
    - capability: research
    - capability: analysis
    - capability: synthesis
