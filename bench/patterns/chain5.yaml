# As in the peers' workflows, each agent gets the input and the answer before its own.
name: chain5
version: 1.0.0
input: {content: string}
steps:
  - {capability: link-1, input: {input: $input}}
  - {capability: link-2, input: &next {input: $input, previous: $previous}}
  - {capability: link-3, input: *next}
  - {capability: link-4, input: *next}
  - {capability: link-5, input: *next}
