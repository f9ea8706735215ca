name: slow
version: 1.0.0
input: {content: string}
agents: {capabilities: [slow], min: 3}
aggregation: {strategy: voting, method: majority}
