// Patterns built and edited on the canvas, in a real browser.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { serveAll } from '../support/agents.js';
import { addName, button, drag, nodeOf, place, region, savedFile, setting } from '../support/browser.js';
import { textOf, useConsole } from '../support/console.js';
import { PATTERNS } from '../support/patterns.js';

const world = useConsole();

const serve = async (...args) => onTestFinished(await serveAll(world.client, ...args));

const handle = (page, pointer, name) => nodeOf(page, pointer).locator(`.react-flow__handle.${name}`);

async function newPattern(name) {
  const page = await world.open('patterns', { viewport: { width: 1440, height: 900 } });
  await button(page, 'New pattern').click();
  await nodeOf(page, '').click();
  await setting(page, 'name', name);
  return page;
}

async function tryIt(page, field, text) {
  await button(page, 'Try it').click();
  const trial = region(page, 'Trial run');
  await trial.getByLabel(field).fill(text);
  await button(trial, 'Run').click();
  return trial.getByRole('status');
}

async function publish(page, name) {
  await button(page, 'Publish').click();
  await page.getByText(`Published ${name} 1.0.0.`).waitFor();
}

test('content moderation is built from an empty canvas, tried and published', async () => {
  const says = (result) => () => ({ result, confidence: 0.9 });
  await serve('content-moderation', { a: says('safe'), b: says('safe'), c: says('unsafe') });
  const page = await newPattern('content-moderation');

  await setting(page, 'prompt', 'Is it safe, or not?');
  await place(page, 'Input', nodeOf(page, ''));
  await addName(page, 'content');
  // This one is dropped away from the flow, and then connected.
  await place(page, 'Agents', { x: 290, y: 400 });
  await drag(page, handle(page, '/input', 'out'), page.getByLabel('Agents, not connected'));
  await setting(page, 'capabilities', 'content-moderation');
  await setting(page, 'min', '3');
  await place(page, 'Execution', nodeOf(page, '/agents'));
  await place(page, 'Aggregation', nodeOf(page, '/execution'));
  await setting(page, 'method', 'majority');
  await place(page, 'Output', nodeOf(page, '/aggregation'));
  await setting(page, 'result', '$vote.result');
  await setting(page, 'confidence', '$vote.confidence');
  await setting(page, 'Name of result', 'verdict');

  await textOf(await tryIt(page, 'content', 'Hello')).toMatch(/Completed 3 calls .* verdict safe/);
  expect((await world.client.listPatterns()).patterns).toEqual([]);
  await publish(page, 'content-moderation');

  const { name, version, input, agents, execution, aggregation, output } = parse(
    readFileSync(join(PATTERNS, 'content-moderation.yaml'), 'utf8'),
  );
  expect(parse((await world.client.getPattern(name)).text)).toEqual({
    ...{ name, version, input, execution, aggregation, output },
    prompt: 'Is it safe, or not?',
    agents: { capabilities: agents.capabilities, min: agents.min },
  });
  expect(await world.client.executePattern(name, { content: 'Hello' })).toEqual({ verdict: 'safe', confidence: 2 / 3 });
});

test('a writer and a reviewer are built with their fork and channel', async () => {
  await serve('write', { writer: ({ topic }) => ({ result: `On ${topic}` }) });
  await serve('review', { reviewer: (draft) => ({ result: `${draft}: approved` }) });
  const page = await newPattern('writer-reviewer');
  await place(page, 'Input', nodeOf(page, ''));
  await addName(page, 'topic');
  await place(page, 'Channel', { x: 290, y: 500 });
  await setting(page, 'name', 'review');
  await setting(page, 'mode', 'value');
  await place(page, 'Fork', nodeOf(page, '/steps/+'));
  await setting(page, 'merge', '$results[0]', 'fork');

  const paths = '/steps/0/fork/paths';
  const talk = (pointer) => drag(page, handle(page, pointer, 'talk'), nodeOf(page, '/channels/review'));
  await place(page, 'Stage', nodeOf(page, `${paths}/+`));
  await setting(page, 'capability', 'write');
  await place(page, 'Send', nodeOf(page, `${paths}/0`));
  await talk(`${paths}/0/steps/1`);
  await place(page, 'Receive', nodeOf(page, `${paths}/0/steps/+`));
  await talk(`${paths}/0/steps/2`);

  await place(page, 'Receive', nodeOf(page, `${paths}/+`));
  await talk(`${paths}/1`);
  await place(page, 'Stage', nodeOf(page, `${paths}/1`));
  await setting(page, 'capability', 'review');
  await setting(page, 'input', '$previous');
  await place(page, 'Send', nodeOf(page, `${paths}/1/steps/+`));
  await talk(`${paths}/1/steps/2`);

  await textOf(await tryIt(page, 'topic', 'tides')).toContain('result On tides: approved');
  await publish(page, 'writer-reviewer');
  const [send, recv] = [{ send: { channel: 'review', value: '$previous' } }, { recv: { channel: 'review' } }];
  const { channels, steps } = (await world.client.getPattern('writer-reviewer')).definition;
  expect(channels).toEqual({ review: { mode: 'value' } });
  expect(steps[0].fork.paths).toEqual([
    { steps: [{ capability: 'write' }, send, recv] },
    { steps: [recv, { capability: 'review', input: '$previous' }, send] },
  ]);
});

test("the trial's form follows the input schema", async () => {
  const input = {
    note: { anyOf: ['string', { type: 'null' }], default: null },
    size: { type: ['integer', 'null'] },
    tone: { enum: ['warm', 'cold'] },
    tags: 'array',
  };
  await world.client.registerPattern({
    name: 'form',
    version: '1.0.0',
    input,
    steps: [{ sleep: 1 }],
    output: '$input',
  });
  const page = await world.open('patterns/form');
  await button(page, 'Try it').click();
  await page.getByLabel('note').fill('[text]');
  await page.getByRole('spinbutton').fill('3');
  await page.getByLabel('tone').selectOption({ label: 'cold' });
  await page.getByLabel('tags').fill('[1');
  await button(page, 'Run').click();
  await textOf(page.getByRole('alert')).toContain('tags is not valid JSON');
  await (await tryIt(page, 'tags', '[1]')).getByText('completed').waitFor();
  const { runs } = await world.client.listRuns({ pattern: 'form' });
  expect(runs.map(({ output }) => output)).toEqual([{ note: '[text]', size: 3, tone: 'cold', tags: [1] }]);
});

const NAPS = 'name: naps\nversion: 1.0.0\nsteps:\n  - sleep: 1s # short\n  - sleep: 2s\n';

async function openNaps() {
  await world.client.registerPattern(NAPS);
  const page = await world.open('patterns/naps?version=1.0.0');
  await textOf(region(page, 'Problems')).toBe('No problems');
  return page;
}

async function typeAtEnd(page, text) {
  await page.getByRole('textbox', { name: 'YAML' }).press('Control+End');
  await page.keyboard.insertText(text);
}

test("the YAML drives the canvas, and the daemon's errors show on the node and the line", async () => {
  const page = await openNaps();
  await typeAtEnd(page, '  - sleep: soon\n');
  await textOf(nodeOf(page, '/steps/2').locator('.faulty')).toContain('duration');
  await textOf(page.locator('.cm-lintRange-error')).toBe('soon');
  await textOf(region(page, 'Problems')).toContain('1 problem Line 6');

  await typeAtEnd(page, 'output: [');
  await textOf(region(page, 'Canvas').getByRole('status')).toContain('The YAML is not valid');
  expect(await nodeOf(page, '/steps/2').count()).toBe(1);
  await button(region(page, 'Palette'), 'Sleep').click();
  await page.getByText('Mend the YAML first').waitFor();

  await button(page, 'Discard changes').click();
  await typeAtEnd(page, 'budg');
  await page.keyboard.press('Control+Space');
  await page.getByRole('option', { name: 'budget' }).click();
  expect(await savedFile(page)).toBe(`${NAPS}budget: `);
});

test('a form offers only the keys that apply, and its pane can be widened', async () => {
  const page = await openNaps();
  await nodeOf(page, '/steps/0').click();
  await textOf(page.locator('.chips')).toBe('id output if onError');
  await drag(page, page.getByRole('separator'), { x: 640, y: 400 });
  expect((await page.locator('.side').boundingBox()).width).toBe(640);
});

test('a step is dragged to a new place; the draft survives a reload and is published as a new version', async () => {
  const page = await openNaps();
  await drag(page, nodeOf(page, '/steps/0'), nodeOf(page, '/steps/+'));
  await page.reload();
  const moved = 'name: naps\nversion: 1.0.0\nsteps:\n  - sleep: 2s\n  - sleep: 1s # short\n';
  expect(await savedFile(page)).toBe(moved);
  await button(page, 'Publish').click();
  await button(page, 'Publish as 1.0.1').click();
  await page.getByText('Published naps 1.0.1.').waitFor();
  expect((await world.client.getPattern('naps')).text).toBe(moved.replace('1.0.0', '1.0.1'));

  // The draft is gone, and a new one belongs to the new version.
  await button(region(page, 'Palette'), 'Sleep').click();
  await page.getByRole('main').getByRole('link', { name: 'Patterns' }).click();
  await textOf(region(page, 'Drafts in this browser').getByRole('listitem')).toBe('naps changes to 1.0.1');
});

test('what is typed in a box survives a refusal and a reload', async () => {
  await world.client.registerPattern({
    name: 'asks',
    version: '1.0.0',
    steps: [{ capability: 'a', prompt: 'Hi', input: 1 }],
  });
  const page = await world.open('patterns/asks');
  await nodeOf(page, '/steps/0').click();
  const box = (name) => region(page, 'Settings').getByLabel(name, { exact: true });
  await setting(page, 'input', '{a: [1}');
  await page.getByText('That is not valid YAML').waitFor();
  expect(await box('input').inputValue()).toBe('{a: [1}');
  await box('prompt').fill('[Role] Be kind');
  await page.reload();
  expect(JSON.parse(await savedFile(page)).steps).toEqual([{ capability: 'a', prompt: '[Role] Be kind', input: 1 }]);
});

test("two tabs on one draft keep each other's edits", async () => {
  const page = await openNaps();
  const other = await page.context().newPage();
  await other.goto(page.url());
  await nodeOf(other, '/steps/1').waitFor();
  await typeAtEnd(page, '  - sleep: 3s\n');
  await nodeOf(other, '/steps/2').waitFor();
  await typeAtEnd(other, '  - sleep: 4s\n');
  await other.close();
  await page.reload();
  expect(await savedFile(page)).toBe(`${NAPS}  - sleep: 3s\n  - sleep: 4s\n`);
});

test('a draft says so when its pattern has changed since it was begun', async () => {
  const page = await openNaps();
  await typeAtEnd(page, '  - sleep: 3s\n');
  const changed = NAPS.replace('2s', '9s');
  await world.client.deletePattern('naps', '1.0.0');
  await world.client.registerPattern(changed);
  onTestFinished(() => world.client.deletePattern('naps', '1.0.0'));
  const warning = page.getByText('The pattern has changed since');
  for (let reloads = 0; reloads < 2; reloads++) {
    await page.reload();
    await warning.waitFor();
  }
  await button(page, 'Discard changes').click();
  expect([await savedFile(page), await warning.count()]).toEqual([changed, 0]);
});

test('the keyboard alone adds, sets, moves and deletes a step', async () => {
  const page = await openNaps();
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const tabTo = async (locator, key = 'Tab') => {
    for (let tabs = 0; !(await locator.evaluate((element) => element === document.activeElement)); tabs++) {
      expect(tabs).toBeLessThan(60);
      await press(key);
    }
  };
  await tabTo(button(region(page, 'Palette'), 'Fail'));
  await press('Enter');
  await tabTo(region(page, 'Settings').getByLabel('fail', { exact: true }));
  await page.keyboard.type('Too late\n');
  await tabTo(button(page, 'Move earlier'), 'Shift+Tab');
  await press('Enter');
  await tabTo(nodeOf(page, '/steps/1'), 'Shift+Tab');
  await press('ArrowUp', 'Delete');
  expect(await savedFile(page)).toBe('name: naps\nversion: 1.0.0\nsteps:\n  - fail: Too late\n  - sleep: 2s\n');
  await press('Control+z', 'Control+z', 'Control+z', 'Control+z');
  expect(await savedFile(page)).toBe(NAPS);
});

test('in a long pattern, the arrow keys reach nodes that were not drawn', async () => {
  await world.client.registerPattern({ name: 'long', version: '1.0.0', steps: Array(200).fill({ sleep: 1 }) });
  const page = await world.open('patterns/long');
  await nodeOf(page, '/steps/0').focus();
  expect(await nodeOf(page, '/steps/12').count()).toBe(0);
  for (let index = 1; index <= 12; index++) {
    await page.keyboard.press('ArrowDown');
    await nodeOf(page, `/steps/${index}`).and(page.locator(':focus')).waitFor();
  }
});
