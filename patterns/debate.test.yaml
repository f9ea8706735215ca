agents:
  - {id: pro, capabilities: [argue-for]}
  - {id: con, capabilities: [argue-against]}
  - {id: judge, capabilities: [judge]}

tests:
  - name: each side hears the other, and the judge hears both
    input: {motion: Cities should ban cars}
    answers:
      pro:
        - {result: Clean air., expect: {input: {motion: Cities should ban cars, opponent: null}}}
        - {result: Cargo bikes., expect: {input: {motion: Cities should ban cars, opponent: Deliveries.}}}
      con:
        - {result: Deliveries., expect: {input: {motion: Cities should ban cars, opponent: Clean air.}}}
        - {result: Pianos., expect: {input: {motion: Cities should ban cars, opponent: Cargo bikes.}}}
      judge:
        result: against
        expect:
          input:
            motion: Cities should ban cars
            speeches: &speeches
              - {side: for, argument: Clean air.}
              - {side: against, argument: Deliveries.}
              - {side: for, argument: Cargo bikes.}
              - {side: against, argument: Pianos.}
    expect:
      output: {winner: against, speeches: *speeches}

  - name: when one side fails, nobody is left waiting
    input: {motion: Cities should ban cars}
    answers: {pro: Clean air., con: {error: overloaded}}
    expect: {error: INSUFFICIENT_RESULTS, duration: 0}
