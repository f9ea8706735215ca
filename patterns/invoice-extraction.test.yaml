agents:
  - {id: extractor, capabilities: [extraction], replicas: 3}

tests:
  - name: letter case and rounding are no dispute
    input: {document: An invoice}
    answers:
      extractor:
        - result: &invoice {supplier: Acme, number: A-17, date: "2026-03-04", total: 120.5}
        - result: {<<: *invoice, supplier: ACME}
        - result: {<<: *invoice, total: 120.499}
    expect:
      output: {invoice: *invoice, checkedByPerson: false}

  - name: a person gives only the disputed date
    input: {document: An invoice}
    answers:
      extractor:
        - result: {<<: *invoice, date: "2026-04-03"}
        - result: *invoice
        - result: {<<: *invoice, date: "2026-04-03"}
    outside:
      - resolve: {result: {date: "2026-03-04"}}
        expect:
          to: accounts
          disputed: [date]
          proposed: {supplier: Acme, number: A-17, total: 120.5}
    expect:
      output: {invoice: *invoice, checkedByPerson: true}
      fallback: NO_CONSENSUS
