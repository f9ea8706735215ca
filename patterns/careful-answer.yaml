# The fallback of cheap-model-first: one strong model.
name: careful-answer
version: 1.0.0
description: Answer a question, working through it step by step

input:
  question: string

agents:
  capabilities: [answer, careful]
  min: 1
