agents:
  - {id: extractor, capabilities: [entities], replicas: 2}
  - {id: reader, capabilities: [sentiment], replicas: 3}
  - {id: summarizer, capabilities: [summary]}

tests:
  - name: the summary is written from the entities and the sentiment
    input: {document: Lisbon loved the new tram.}
    answers:
      extractor: {result: [Lisbon], expect: {input: {document: Lisbon loved the new tram.}}}
      reader: positive
      summarizer:
        result: A tram is a hit.
        expect:
          input: {document: Lisbon loved the new tram., entities: [Lisbon], sentiment: positive}
    expect:
      output: {entities: [Lisbon], sentiment: positive, summary: A tram is a hit.}
      calls: 6

  - name: a sub-pattern's failure keeps its code
    input: {document: It is a tram.}
    answers:
      extractor: {result: []}
      reader: [positive, neutral, negative]
    expect: {error: NO_CONSENSUS, calls: 5}
