agents:
  - {id: summarizer, capabilities: [summary]}

tests:
  - name: a long summary is sent back
    input: Lisbon loved the new tram.
    answers:
      summarizer:
        - result: >-
            This document, which consists of a single sentence of five words, reports on the way in which the
            people of Lisbon, the capital of Portugal, have received a tram that is described as new, and it
            finds that the reception was, on the whole and all things considered, a very warm one indeed.
          expect: {input: {document: Lisbon loved the new tram., entities: []}}
        - {result: A tram is a hit., expect: {feedback: at most 50 words}}
    expect: {output: A tram is a hit.}
