# Two sides take turns for two rounds. On a topic, each hears the other and the judge hears both.
name: debate
version: 1.0.0
description: Debate a motion, and judge who argued better

input:
  motion: string

channels:
  floor:
    mode: topic
    schema:
      type: object
      required: [side, argument]
      properties: {side: {enum: [for, against]}, argument: string}

steps:
  - set: {speeches: []}
  - fork:
      paths:
        - id: proposer
          loop:
            maxIterations: 2
            steps:
              - capability: argue-for
                prompt: Argue for the motion, and rebut your opponent if they have spoken.
                input: {motion: $input.motion, opponent: $objection.argument}
              - send: {channel: floor, value: {side: for, argument: $previous}}
              - {recv: {channel: floor}, output: objection}

        - id: opposer
          loop:
            maxIterations: 2
            steps:
              - {recv: {channel: floor}, output: claim}
              - capability: argue-against
                prompt: Argue against the motion, and rebut your opponent.
                input: {motion: $input.motion, opponent: $claim.argument}
              - send: {channel: floor, value: {side: against, argument: $previous}}

        - id: listener
          loop:
            maxIterations: 4
            steps:
              - recv: {channel: floor}
              - set: {speeches: "$speeches + [$previous]"}

  - id: winner
    capability: judge
    agents: {schema: {enum: [for, against]}}
    prompt: Which side argued better?
    input: {motion: $input.motion, speeches: $speeches}

output:
  winner: $winner
  speeches: $speeches
