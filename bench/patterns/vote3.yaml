name: vote3
version: 1.0.0
input: {content: string}
agents: {capabilities: [vote], min: 3}
aggregation: {strategy: voting, method: majority}
