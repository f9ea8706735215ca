// Runs patterns for bench/wide. For each line "PATTERN INPUT" it prints the seconds that the run took.
import { Client } from 'convene';
import { createInterface } from 'node:readline';

const client = new Client();

for await (const line of createInterface({ input: process.stdin })) {
  const space = line.indexOf(' ');
  const input = JSON.parse(line.slice(space));
  const began = performance.now();
  await client.executePattern(line.slice(0, space), input);
  console.log((performance.now() - began) / 1000);
}
