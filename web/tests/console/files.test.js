// Every example pattern goes through the builder unharmed.
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { addName, button, nodeOf, savedFile } from '../support/browser.js';
import { go, useConsole } from '../support/console.js';
import { patternFiles, PATTERNS } from '../support/patterns.js';

const world = useConsole({ patterns: [PATTERNS] });

/** Saves the open pattern as it is, after one edit, and after undoing that. */
async function checkRoundTrip(page, text) {
  expect(await savedFile(page)).toBe(text);
  await nodeOf(page, '/input').click();
  await addName(page, 'added');
  const edited = await savedFile(page);
  expect(edited.replace(/(\r?\n +|, )added: string/, '')).toBe(text);
  expect(parse(edited).input.added).toBe('string');
  await button(page, 'Undo').click();
  expect(await savedFile(page)).toBe(text);
}

test('each file in patterns/ saves unchanged, an edit changes only its part, and undo restores it', async () => {
  const page = await world.open();
  expect(patternFiles().length).toBeGreaterThan(0);
  for (const { text } of patternFiles()) {
    const { name, version } = parse(text);
    await go(page, `patterns/${name}?version=${version}`);
    await page.getByRole('heading', { name, exact: true, level: 1 }).waitFor();
    await checkRoundTrip(page, text);
  }
});

test('so does a file from disk with a byte order mark and CRLF', async () => {
  const text = `\uFEFF${patternFiles()[0].text.replaceAll('\n', '\r\n')}`;
  const page = await world.open('patterns');
  await page
    .locator('[type=file]')
    .setInputFiles({ name: 'WINDOWS.YAML', mimeType: 'text/plain', buffer: Buffer.from(text) });
  await checkRoundTrip(page, text);
});
