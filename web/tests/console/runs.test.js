// Runs, escalations and agents, and the states in which there is nothing to show, in a real browser.
import { expect, onTestFinished, test } from 'vitest';
import { deferred, serveAll } from '../support/agents.js';
import { button, nodeOf, region } from '../support/browser.js';
import { go, textOf, useConsole } from '../support/console.js';
import { TOKEN } from '../support/daemon.js';

const world = useConsole();

const serve = async (...args) => onTestFinished(await serveAll(world.client, ...args));

async function start(name, definition, input) {
  await world.client.registerPattern({ name, version: '1.0.0', ...definition });
  return (await world.client.startRun(name, input)).id;
}

const vote = (capability, min) => ({
  agents: { capabilities: [capability], min },
  aggregation: { strategy: 'voting' },
});

const statusOf = (page) => textOf(page.locator('.page > header').getByRole('status'));

test('each empty list says what to do', async () => {
  const page = await world.open();
  const titles = {
    Runs: 'No runs yet',
    Escalations: 'Nothing is waiting for you',
    Agents: 'No agents yet',
    Patterns: 'No patterns yet',
  };
  for (const [name, title] of Object.entries(titles)) {
    await page.getByRole('link', { name, exact: true }).click();
    await page.getByRole('heading', { name: title }).waitFor();
  }
  await go(page, 'runs');
  await page.getByRole('searchbox', { name: 'Go to a run' }).fill('run_none');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'There is no such run' }).waitFor();
});

test("a run's page follows it live: timeline, answers, vote and conversation", async () => {
  const late = deferred();
  await serve('judge', {
    ann: () => ({ result: 'yes', confidence: 0.9, reasoning: 'It is plain.' }),
    bob: () => ({ result: 'no', confidence: 0.4 }),
    cat: () => late.promise,
  });
  const page = await world.open();
  const id = await start('panel', {
    channels: { line: { external: true } },
    steps: [
      { id: 'ballot', ...vote('judge', 3) },
      { send: { channel: 'line', value: 'Any objection?' } },
      { recv: { channel: 'line' } },
    ],
  });
  await page.getByRole('link', { name: 'panel' }).click();
  const [rows, details] = [page.getByRole('treeitem'), region(page, 'Details')];
  await textOf(rows).toMatch(/^ballot .* ann .* bob .* cat /);
  await textOf(details.getByRole('list', { name: 'Answers' })).toMatch(
    /ann .* 90% yes It is plain. bob .* 40% no cat Running/,
  );

  late.resolve({ result: 'Yes.', confidence: 0.8, usage: { cost: 0.25 } });
  await textOf(page.getByRole('figure')).toMatch(/yes 67% .* no 33%/);
  const widths = await page
    .locator('.vote .track > span')
    .evaluateAll((bars) => bars.map(({ style }) => Math.round(parseFloat(style.width))));
  expect(widths).toEqual([67, 33]);
  await textOf(page.getByRole('listitem').filter({ has: page.getByLabel('Winner') })).toMatch(/^yes /);
  await textOf(region(page, 'Conversation')).toContain('Any objection?');
  await statusOf(page).toBe('Running');

  await world.client.channels(id).send('line', 'None');
  await textOf(region(page, 'Conversation')).toMatch(/Any objection\? admin on line.* None/);
  await statusOf(page).toBe('Completed');
  await textOf(region(page, 'Output')).toContain('result None');
  await textOf(page.locator('.figures')).toMatch(/Calls 3 .* Cost 0.25/);

  await button(page, 'Mark as right: no').click();
  await page.getByText('Recorded no as the right answer').waitFor();
  await page.getByRole('tree').press('ArrowLeft');
  await textOf(rows).toMatch(/^ballot \S+ \w+ Send line .* Receive line/);
  await page.keyboard.press('End');
  await textOf(details).toContain('Result None');
  await go(page, 'agents');
  await textOf(page.getByRole('row')).toMatch(/ann http Healthy judge 0 1 – \d+ ms 0% of 1 bob .* 100% of 1/);
});

test('a run is cancelled and retried', async () => {
  const id = await start('nap', { steps: [{ sleep: '1h' }] });
  const page = await world.open(`runs/${id}`);
  page.on('dialog', (dialog) => dialog.accept());
  await button(page, 'Cancel').click();
  await statusOf(page).toBe('Cancelled');
  await button(page, 'Retry').click();
  await statusOf(page).toBe('Running');
  expect((await world.client.getRun(page.url().split('/').at(-1))).retryOf).toBe(id);
});

test('an escalation is resolved from the inbox, and markup in it shows as text', async () => {
  const markup = (name) => `<img src=x onerror="document.title='${name}'"><b>${name}</b>`;
  await serve('split', {
    left: () => ({ result: markup('left'), reasoning: markup('why') }),
    right: () => ({ result: markup('right') }),
  });
  const validation = { fallback: { type: 'escalate', to: markup('to') } };
  const id = await start(
    'split',
    { description: markup('about'), ...vote('split', 2), validation },
    { text: markup('input') },
  );
  const page = await world.open(`runs/${id}`);
  const shows = async (...names) => {
    for (const name of names) await textOf(page.getByRole('main')).toContain(markup(name));
    expect(await page.locator('main b, main img').count()).toBe(0);
  };
  await statusOf(page).toBe('Waiting');
  await shows('input', 'left', 'right', 'why');
  await page.getByRole('link', { name: 'Resolve it in the inbox' }).click();
  await shows('to', 'input', 'left', 'right', 'why');
  await page.getByRole('button', { name: /^Use .*right/ }).click();
  await button(page, 'Resolve').click();
  await page.getByRole('link', { name: 'See how the run goes on' }).click();
  await textOf(page.getByRole('tree')).toContain('Resolved by admin');
  expect((await world.client.waitForRun(id)).output).toEqual({ result: markup('right'), confidence: 1 });

  await go(page, 'runs?pattern=split');
  await page.getByRole('table').waitFor();
  await shows('right');
  await go(page, 'patterns');
  await shows('about');
  await page.getByRole('searchbox').fill('ABOUT');
  await textOf(page.getByRole('rowheader')).toBe(`split ${markup('about')}`);
  // The daemon refuses such a name, but a file can still hold it.
  const buffer = Buffer.from(JSON.stringify({ name: markup('name'), version: '1.0.0' }));
  await page.locator('[type=file]').setInputFiles({ name: 'a.json', mimeType: 'text/plain', buffer });
  await textOf(nodeOf(page, '')).toContain(markup('name'));
  await shows('name');
});

test('after rejected attempts, the inbox asks only for the disputed field', async () => {
  const invoice = (total) => () => ({ result: { supplier: 'Acme', total } });
  await serve('read', { first: invoice(10), second: invoice(70) });
  const id = await start('invoice', {
    agents: { capabilities: ['read'], min: 2 },
    aggregation: { strategy: 'consensus', combine: 'fields' },
    validation: { onFailure: 'retry', maxRetries: 1, fallback: { type: 'escalate' } },
  });
  const page = await world.open(`runs/${id}`);
  await textOf(region(page, 'Details')).toMatch(/Attempt 1 was rejected.* Share of 2 answers.* second attempt 2/);
  await go(page, 'escalations');
  await textOf(region(page, 'Agreed so far')).toContain('supplier Acme');
  await page.getByRole('textbox', { name: 'total' }).fill('17');
  await button(page, 'Resolve').click();
  expect((await world.client.waitForRun(id)).output.result).toEqual({ supplier: 'Acme', total: 17 });
});

test('a run links to its own escalation when the inbox has too many to list', async () => {
  const ask = { capability: 'nobody', validation: { fallback: { type: 'escalate' } } };
  const items = Array.from({ length: 200 }, (_, number) => number);
  const crowd = await start('crowd', { steps: [{ forEach: { items, concurrency: 200, steps: [ask] } }] });
  onTestFinished(() => world.client.cancelRun(crowd));
  await expect.poll(() => world.client.listEscalations()).toHaveLength(200);
  const id = await start('latecomer', { steps: [ask] }, 'the last in line');
  const page = await world.open(`runs/${id}`);
  await page.getByRole('link', { name: 'Resolve it in the inbox' }).click();
  await textOf(page.getByRole('main')).toContain('200+ open');
  await page.getByRole('textbox').first().fill('done');
  await button(page, 'Resolve').click();
  expect((await world.client.waitForRun(id)).output.result).toBe('done');
});

test('the list loads older runs as it scrolls, and draws only those in view', async () => {
  await start('many', { steps: [{ set: { number: '$input' } }], output: '$number' }, 'the oldest');
  await Promise.all(Array.from({ length: 150 }, (_, number) => world.client.startRun('many', number)));
  const page = await world.open('runs?pattern=many');
  await expect
    .poll(async () => {
      await page.getByRole('table').evaluate((table) => (table.scrollTop = table.scrollHeight));
      return page.getByRole('row').last().innerText();
    })
    .toContain('the oldest');
  expect(await page.getByRole('row').count()).toBeLessThan(50);
});

test('a lost connection is announced, and the page catches up when the daemon is back', async () => {
  const id = await start('ask', {
    channels: { line: { external: true } },
    steps: [{ recv: { channel: 'line' } }, { id: 'after', sleep: 1 }],
  });
  const page = await world.open(`runs/${id}`);
  await textOf(page.getByRole('treeitem')).toContain('Receive');
  await world.daemon.kill();
  await textOf(page.getByRole('alert')).toContain('Connection lost');
  await world.daemon.start();
  await world.client.channels(id).send('line', 'back');
  await textOf(page.getByRole('treeitem')).toMatch(/^Receive line [^R]* after/);
  await statusOf(page).toBe('Completed');
  await textOf(page.getByRole('alert')).toBe('');
});

test('the token leaves the address; when it expires, another is asked for and the draft is kept', async () => {
  const { daemon } = world;
  const [admin] = daemon.config.tokens;
  await daemon.reload({ tokens: [admin, { ...admin, name: 'brief', token: 'a-token-that-will-expire' }] });
  const page = await world.open('', { token: 'a-token-that-will-expire' });
  await page.getByRole('heading', { name: 'Runs', exact: true }).waitFor();
  expect(page.url()).toBe(`${daemon.url}/#/runs`);
  await go(page, 'drafts/1');
  await button(region(page, 'Palette'), 'Sleep').click();

  await daemon.reload({ tokens: [admin] });
  await page.getByText('Your token is no longer accepted').waitFor();
  await page.keyboard.type('wrong\n');
  await textOf(page.getByRole('alert')).toContain("doesn't know this token");
  await page.getByLabel('Token').fill(TOKEN);
  await page.keyboard.press('Enter');
  await textOf(nodeOf(page, '/steps/0')).toContain('Sleep');
});
