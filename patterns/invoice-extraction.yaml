# Three extractors read an invoice and agree field by field. A person is asked only for the disputed fields.
name: invoice-extraction
version: 1.0.0
description: Extract an invoice's supplier, number, date and total

input:
  document: string

agents:
  capabilities: [extraction]
  min: 3
  schema:
    type: object
    required: [supplier, number, date, total]
    properties:
      supplier: string
      number: string
      date: {type: string, format: date}
      total: number

aggregation:
  strategy: consensus
  combine: fields
  fields: [supplier, number, date, total]
  threshold: 1
  tolerance: {total: 0.005}

validation:
  fallback: {type: escalate, to: accounts, timeout: 7d}

output:
  invoice: $result
  checkedByPerson: "{{ !$validation.passed }}"
